BEGIN TRANSACTION;
CREATE TABLE announcements (
	approval_id TEXT NOT NULL, 
	place JSON NOT NULL, 
	messages JSON NOT NULL, 
	shown TEXT NOT NULL, 
	remind_at DOUBLE, 
	claim TEXT NOT NULL, 
	claimed_until DOUBLE NOT NULL, 
	PRIMARY KEY (approval_id), 
	FOREIGN KEY(approval_id) REFERENCES approvals (id) ON DELETE CASCADE
);
CREATE TABLE approvals (
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	sign_in JSON, 
	calls JSON NOT NULL, 
	quorums JSON NOT NULL, 
	reasons JSON NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	grantable BOOLEAN NOT NULL, 
	conversation TEXT NOT NULL, 
	decision TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "approvals" VALUES('card-pending','66416e51d6773b73224168058',NULL,'[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}]','[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": [], "send_to": ""}]','[]',4102444800.0,0,'thread','pending');
CREATE TABLE attempts (
	name TEXT NOT NULL, 
	person TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	answered BOOLEAN NOT NULL, 
	guesses INTEGER NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE calls (
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	round INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	requester JSON, 
	valid BOOLEAN NOT NULL, 
	call JSON NOT NULL, 
	sent BOOLEAN NOT NULL, 
	result JSON, 
	media JSON, 
	whole_text JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "calls" VALUES('call-finished','66416e51c0ddf5d45aa98c6fb',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}',1,'{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": [], "from_server": false, "seconds": null, "model_written": false, "note": "", "notice": ""}',NULL,'"filled"');
INSERT INTO "calls" VALUES('call-pending','66416e51d6773b73224168058',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}',0,NULL,NULL,NULL);
CREATE TABLE charges (
	call_id TEXT NOT NULL, 
	counter TEXT NOT NULL, 
	person TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	amount TEXT NOT NULL, 
	PRIMARY KEY (call_id, counter)
);
CREATE TABLE collmbo_format (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT collmbo_format_pkc PRIMARY KEY (version_num)
);
INSERT INTO "collmbo_format" VALUES('2');
CREATE TABLE credentials (
	person TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	name TEXT NOT NULL, 
	session TEXT NOT NULL, 
	revision TEXT NOT NULL, 
	claimed_until DOUBLE NOT NULL, 
	used_at DOUBLE NOT NULL, 
	PRIMARY KEY (person, identity)
);
CREATE TABLE feeds (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	place JSON NOT NULL, 
	server JSON NOT NULL, 
	types JSON NOT NULL, 
	last_event_id TEXT NOT NULL, 
	paused TEXT NOT NULL, 
	idle_since DOUBLE, 
	holder TEXT, 
	held_until DOUBLE NOT NULL, 
	hour_began DOUBLE NOT NULL, 
	posts INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE files (
	conversation TEXT NOT NULL, 
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	owner TEXT, 
	reading JSON NOT NULL, 
	text BLOB, 
	content BLOB, 
	PRIMARY KEY (conversation, id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
CREATE TABLE grants (
	id TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	server TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	person TEXT NOT NULL, 
	conversation TEXT NOT NULL, 
	expires_at DOUBLE, fingerprint TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "grants" VALUES('grant-1','broker-1','broker','order','UALICE','',NULL,NULL);
CREATE TABLE marks (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "marks" VALUES('format:triggers','{"steps": 1}');
INSERT INTO "marks" VALUES('format:memory','{"steps": 1}');
INSERT INTO "marks" VALUES('receipts','"{\"receipts\":1,\"link\":\"fb13c6617e9a91fd5a5af71d0b625ee72eff092f9bbc9d04e4434304541563c5\",\"signature\":\"8d3717ff5ff9d3c2d0ca584b289f2c42d8e8a569db07f74ea9d0159aab3f8e452c438b1de43adbc77267c1b23347fa1799e30e9da44acf573094fbfcb38af907\"}"');
CREATE TABLE notes (
	id TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	text TEXT NOT NULL, 
	author TEXT NOT NULL, 
	saved_at DOUBLE NOT NULL, 
	outside BOOLEAN NOT NULL, 
	editor TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE questions (
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	server TEXT NOT NULL, 
	question JSON NOT NULL, 
	answer JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
CREATE TABLE receipt_people (
	person TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	PRIMARY KEY (person, number)
);
INSERT INTO "receipt_people" VALUES('UALICE',1);
CREATE TABLE receipts (
	number INTEGER NOT NULL, 
	id TEXT NOT NULL, 
	line TEXT NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "receipts" VALUES(1,'call:call-finished','{"number":1,"parts":[{"role":"event","at":"2027-01-02T14:15:56.279+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"b865974a0e7f91fee59e53f2853966ae"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"eea73d6952bd4e04fcf9bbaba01b5acf"}],"previous":"7a96ff0ee767e9aafc1e166a8e629668bda1847b403b3881ab23d0f77e465bcf","hash":"130872fc79b8651979417d90d7bad36bcaa3ade0b583c46f986838fb5e0d5ed9","signature":"0a009402d455f8f821e367f90f75d482950d9a596b6bc8973ff6f62cf57c6c8fb6500d5716a619c2e8ff6cc6d4b6b40e810426ddd467589d288e37f86933b807"}');
CREATE TABLE rounds (
	turn_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	cut_short BOOLEAN NOT NULL, 
	PRIMARY KEY (turn_id, number), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('66416e51c0ddf5d45aa98c6fb',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null}',0);
INSERT INTO "rounds" VALUES('66416e51d6773b73224168058',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null}',0);
CREATE TABLE schedules (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	place JSON NOT NULL, 
	task JSON NOT NULL, 
	timezone TEXT NOT NULL, 
	cron TEXT, 
	next_at DOUBLE, 
	paused TEXT NOT NULL, 
	runs JSON NOT NULL, 
	run_key TEXT, 
	running BOOLEAN NOT NULL, 
	failures INTEGER NOT NULL, 
	looks INTEGER NOT NULL, 
	idle_since DOUBLE, 
	PRIMARY KEY (id)
);
CREATE TABLE sealed (
	name TEXT NOT NULL, 
	value BLOB NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "sealed" VALUES('vault',X'84A0D8EC13ED14D0A2FE893386C1DF95BE2E2DBCD137458802D2B7377D7CBE16738F4C61');
INSERT INTO "sealed" VALUES('receipts',X'84A0D8EC13ED14D08C6957B5F92A2092BFC975A6FCB62FB3DF1130AC49D363CE9E196782F83FD965399DAE746BA2FFC05F7AA388834942C930D24D540FA9C0003A5235DD');
INSERT INTO "sealed" VALUES('token',X'84A0D8EC13ED14D02C86D8DC8F05DA4FB8B93D8EE86E2DE372B2654874DBCADBB99B9883F1108B174F1C9A46F79AA34D');
CREATE TABLE spending (
	day DOUBLE NOT NULL, 
	person TEXT NOT NULL, 
	tokens BIGINT NOT NULL, 
	dollars DOUBLE NOT NULL, 
	PRIMARY KEY (day, person)
);
CREATE TABLE summaries (
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	conversation TEXT NOT NULL, 
	people TEXT NOT NULL, 
	summary JSON NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
CREATE TABLE triggers (
	id TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	place JSON NOT NULL, 
	task JSON NOT NULL, 
	timezone TEXT NOT NULL, 
	source JSON NOT NULL, 
	private_to JSON, 
	paused TEXT NOT NULL, 
	idle_since DOUBLE, 
	topic TEXT NOT NULL, 
	firings JSON NOT NULL, 
	failures INTEGER NOT NULL, 
	last_ended TEXT, 
	holder TEXT, 
	due_at DOUBLE NOT NULL, 
	last_event_id TEXT NOT NULL, 
	was_true BOOLEAN NOT NULL, 
	misses INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE turns (
	id TEXT NOT NULL, 
	surface TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	conversation TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	requester TEXT, 
	at DOUBLE NOT NULL, 
	origin JSON NOT NULL, 
	moved_from TEXT, 
	state TEXT NOT NULL, 
	due_at DOUBLE, 
	lease INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	floor TEXT, 
	leg INTEGER NOT NULL, 
	card TEXT, 
	stopped BOOLEAN NOT NULL, 
	first_round INTEGER NOT NULL, 
	shown INTEGER NOT NULL, 
	memo JSON NOT NULL, claimable BOOLEAN DEFAULT 0 NOT NULL, attended_at DOUBLE, cause JSON, resumed_leg INTEGER, 
	PRIMARY KEY (id)
);
INSERT INTO "turns" VALUES('66416e51c0ddf5d45aa98c6fb','slack','finished','thread','C1','UALICE',1.79889935614281892776e+09,'{}',NULL,'done',NULL,1,1,NULL,0,NULL,0,0,0,'{}',0,NULL,NULL,NULL);
INSERT INTO "turns" VALUES('66416e51d6773b73224168058','slack','pending','thread','C1','UALICE',1.79889935623136210446e+09,'{"text": "BTC \u3092\u8cb7\u3063\u3066"}',NULL,'parked',4102444800.0,1,0,NULL,1,'card-pending',0,0,1,'{}',0,NULL,'{"kind": "message", "refused": false, "optional": false, "steers": false}',NULL);
CREATE TABLE votes (
	approval_id TEXT NOT NULL, 
	person_id TEXT NOT NULL, 
	approve BOOLEAN NOT NULL, 
	person JSON NOT NULL, 
	at DOUBLE NOT NULL, reason JSON, 
	PRIMARY KEY (approval_id, person_id, approve), 
	FOREIGN KEY(approval_id) REFERENCES approvals (id) ON DELETE CASCADE
);
CREATE INDEX ix_attempts_person ON attempts (person);
CREATE INDEX ix_charges_counter ON charges (counter, person, at);
CREATE INDEX ix_feeds_owner ON feeds (owner);
CREATE UNIQUE INDEX ix_grants_tool ON grants (identity, tool, conversation, person);
CREATE UNIQUE INDEX ix_receipts_id ON receipts (id);
CREATE INDEX ix_schedules_next_at ON schedules (next_at);
CREATE INDEX ix_schedules_owner ON schedules (owner);
CREATE INDEX ix_schedules_running ON schedules (running);
CREATE INDEX ix_turns_at ON turns (at);
CREATE INDEX ix_turns_conversation ON turns (surface, conversation, at);
CREATE INDEX ix_turns_due ON turns (surface, due_at);
CREATE UNIQUE INDEX ix_turns_floor ON turns (surface, floor);
CREATE UNIQUE INDEX ix_turns_key ON turns (surface, "key");
CREATE INDEX ix_turns_moved ON turns (surface, moved_from);
CREATE INDEX ix_approvals_turn_id ON approvals (turn_id);
CREATE INDEX ix_calls_turn_id ON calls (turn_id);
CREATE INDEX ix_files_turn_id ON files (turn_id);
CREATE INDEX ix_questions_turn_id ON questions (turn_id);
CREATE INDEX ix_summaries_turn_id ON summaries (turn_id);
CREATE INDEX ix_triggers_topic ON triggers (topic);
CREATE INDEX ix_triggers_owner ON triggers (owner);
CREATE INDEX ix_notes_owner ON notes (owner);
COMMIT;
