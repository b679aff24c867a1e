BEGIN TRANSACTION;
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
INSERT INTO "approvals" VALUES('card-pending','6640fcac6bc90ab3071171c60',NULL,'[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false, "asker": null, "wordings": {}}]','[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": []}]','[]',4102444800.0,0,'thread','pending');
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
INSERT INTO "calls" VALUES('call-finished','6640fcac689c0ccba298c0a5c',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false, "asker": null, "wordings": {}}',1,'{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false}',NULL,'"filled"');
INSERT INTO "calls" VALUES('call-pending','6640fcac6bc90ab3071171c60',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false, "asker": null, "wordings": {}}',0,NULL,NULL,NULL);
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
INSERT INTO "collmbo_format" VALUES('1');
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
	posted_at DOUBLE NOT NULL, 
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
	expires_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "grants" VALUES('grant-1','broker-1','broker','order','UALICE','',NULL);
CREATE TABLE marks (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "marks" VALUES('receipts','"{\"receipts\":1,\"link\":\"29938ec86f70aba9cf98f60e3d938ca24f5db6276d1cbf81601ac4c180d33a06\",\"signature\":\"bd0dc6f16b221dd2798780ab5da43c83ac07c3c0cec3878cfad15dc1d532e181e7b9400c11a2700b9dc68115406ea3cdae4199c5aff0faffc57ca576b73b460e\"}"');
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
INSERT INTO "receipts" VALUES(1,'call:call-finished','{"number":1,"parts":[{"role":"event","at":"2027-01-02T05:47:29.587+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"72e42a89283c796b819bf5ea0de9d0d6"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"7aec69425284ef295ee6163495530d43"}],"previous":"5b3bd28f3ce5e527ab8fdaf2e76472fe1e6db30a44ea31f84cbd2cc22623f575","hash":"b78c6f19931f0f820f7f78073c38ec0ec0dfeb2897a7d82a4ae2e504c96e3be0","signature":"c321cc5772ce56f5d033f0925b6f26d697c87505ac87e45c15e785c50bea2d972fa70a9bc1c80643bec4f2b83a769cd664b1c3f0e560a07e6964537ad0e38e0c"}');
CREATE TABLE rounds (
	turn_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	cut_short BOOLEAN NOT NULL, 
	PRIMARY KEY (turn_id, number), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('6640fcac689c0ccba298c0a5c',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}}',0);
INSERT INTO "rounds" VALUES('6640fcac6bc90ab3071171c60',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}}',0);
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
INSERT INTO "sealed" VALUES('vault',X'84A0D8EC13ED14D055AA3C9914F8A13CBD6A5691D2611FD0D02331C91222E4ADE3E577E4');
INSERT INTO "sealed" VALUES('receipts',X'84A0D8EC13ED14D03411E583D30000C90B5287D6CED5D9D194D52FE5A731A3C9EF496B06F8424A3692C7C1ADDF19D27977B86A491A78D0B6AE91F5E85198052355BDBF9B');
INSERT INTO "sealed" VALUES('token',X'84A0D8EC13ED14D03C3040C3BF1B1CE6DBDC7D7516E930B7494BF71630D5122AC0CE4CDA9E4B726A21E6A55E28C5B4ED');
CREATE TABLE spending (
	day DOUBLE NOT NULL, 
	person TEXT NOT NULL, 
	tokens BIGINT NOT NULL, 
	dollars DOUBLE NOT NULL, 
	PRIMARY KEY (day, person)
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
	memo JSON NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "turns" VALUES('6640fcac689c0ccba298c0a5c','slack','finished','thread','C1','UALICE',1.79886884955977106089e+09,'{}',NULL,'done',NULL,1,1,NULL,0,NULL,0,0,0,'{}');
INSERT INTO "turns" VALUES('6640fcac6bc90ab3071171c60','slack','pending','thread','C1','UALICE',1.79886884957293105126e+09,'{"text": "BTC \u3092\u8cb7\u3063\u3066"}',NULL,'parked',4102444800.0,1,0,NULL,1,'card-pending',0,0,1,'{}');
CREATE TABLE votes (
	approval_id TEXT NOT NULL, 
	person_id TEXT NOT NULL, 
	approve BOOLEAN NOT NULL, 
	person JSON NOT NULL, 
	at DOUBLE NOT NULL, 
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
COMMIT;
