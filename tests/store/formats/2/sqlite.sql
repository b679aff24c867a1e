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
INSERT INTO "approvals" VALUES('card-pending','664177dce09d90d71f3270c46',NULL,'[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}]','[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": [], "send_to": ""}]','[]',4102444800.0,0,'thread','pending');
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
INSERT INTO "calls" VALUES('call-finished','664177dcd9d54cf37e77a6a80',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}',1,'{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": [], "from_server": false, "seconds": null, "model_written": false, "note": "", "notice": ""}',NULL,'"filled"');
INSERT INTO "calls" VALUES('call-pending','664177dce09d90d71f3270c46',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}',0,NULL,NULL,NULL);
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
CREATE TABLE feedback (
	turn_id TEXT NOT NULL, 
	person TEXT NOT NULL, 
	good BOOLEAN NOT NULL, 
	comment JSON, 
	PRIMARY KEY (turn_id, person), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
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
INSERT INTO "marks" VALUES('receipts','"{\"receipts\":1,\"link\":\"e369525bc84253cd42f37a941e2a29b35e928aa13eb089ea96d63056cc1b739a\",\"signature\":\"6da45d1dd19fd83437a7cae3b6c1888b258aeb8d931aee3aa5a6cff64b6b772a86d07e14409a1bc91290ad442385a4f8887aae212cce4305da9a814bacee3706\"}"');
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
CREATE TABLE prompt_texts (
	digest TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	post TEXT, 
	person TEXT, 
	text JSON, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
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
INSERT INTO "receipts" VALUES(1,'call:call-finished','{"number":1,"parts":[{"role":"event","at":"2027-01-02T14:58:37.958+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"7abdf237845d37bd9964f831de989ec0"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"bd9121f43e41fc2ca697a7f6acc50991"}],"previous":"5d6f53b5d1e2cf2db17b12dc429f57d5dc0e9b11e87c70c6174bbd2f8587c264","hash":"38d60b41beec609a7bdfac9aa2ddd52857da960bd15c68a583d96e07b0215ca8","signature":"ac4e552988c4fee0f4fbf77de1cfa44ff406b1ecdba6eda0e55bb8bc8ca3d394d84f50876ec9a3a9fd4bcd141cc871575bbcbcdfdc81f28652793a917e6d030a"}');
CREATE TABLE rounds (
	turn_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	cut_short BOOLEAN NOT NULL, record JSON, 
	PRIMARY KEY (turn_id, number), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('664177dcd9d54cf37e77a6a80',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null, "token_ratio": 1.0}',0,NULL);
INSERT INTO "rounds" VALUES('664177dce09d90d71f3270c46',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null, "token_ratio": 1.0}',0,NULL);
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
INSERT INTO "sealed" VALUES('vault',X'84A0D8EC13ED14D02D490B152FDBE9AD5D957FFFB4D4ECD4BC73CDC5639A04AD5FF04066');
INSERT INTO "sealed" VALUES('receipts',X'84A0D8EC13ED14D0A6BCA3EEDD6E548AE5E2401110A7052F0314513AE5AC0A0780267768701650983FA3A8480063514284BE8A65B07EBE70C55783068EF1A2A793114C7B');
INSERT INTO "sealed" VALUES('token',X'84A0D8EC13ED14D00AA288E3E109A60ECD24594A192241CD1CDD92197194E2C015C3D8222CF91E9C0C3E90D4CC6B8B56');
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
INSERT INTO "turns" VALUES('664177dcd9d54cf37e77a6a80','slack','finished','thread','C1','UALICE',1.79890191791631889341e+09,'{}',NULL,'done',NULL,1,1,NULL,0,NULL,0,0,0,'{}',0,NULL,NULL,NULL);
INSERT INTO "turns" VALUES('664177dce09d90d71f3270c46','slack','pending','thread','C1','UALICE',1.79890191794414186477e+09,'{"text": "BTC \u3092\u8cb7\u3063\u3066"}',NULL,'parked',4102444800.0,1,0,NULL,1,'card-pending',0,0,1,'{}',0,NULL,'{"kind": "message", "refused": false, "optional": false, "steers": false, "unanswered": false}',NULL);
CREATE TABLE usage_totals (
	day TEXT NOT NULL, 
	person TEXT NOT NULL, 
	channel TEXT NOT NULL, 
	model TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	turns BIGINT NOT NULL, 
	input_tokens BIGINT NOT NULL, 
	cached_tokens BIGINT NOT NULL, 
	output_tokens BIGINT NOT NULL, 
	calls BIGINT NOT NULL, 
	failed_calls BIGINT NOT NULL, 
	good BIGINT NOT NULL, 
	bad BIGINT NOT NULL, 
	dollars DOUBLE NOT NULL, 
	PRIMARY KEY (day, person, channel, model, tool)
);
INSERT INTO "usage_totals" VALUES('2027-01-02','UALICE','C1','(unknown model)','(no tool)',2,0,0,0,0,0,0,0,0.0);
INSERT INTO "usage_totals" VALUES('2027-01-02','UALICE','C1','(unknown model)','broker/order',0,0,0,0,1,0,0,0,0.0);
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
CREATE INDEX ix_prompt_texts_turn_id ON prompt_texts (turn_id);
CREATE INDEX ix_prompt_texts_post ON prompt_texts (post);
CREATE INDEX ix_triggers_topic ON triggers (topic);
CREATE INDEX ix_triggers_owner ON triggers (owner);
CREATE INDEX ix_notes_owner ON notes (owner);
COMMIT;
