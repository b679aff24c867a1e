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
INSERT INTO "approvals" VALUES('card-pending','6640f8b4e05b4a624b26dacb1',NULL,'[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false}]','[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": []}]','[]',4102444800.0,0,'thread','pending');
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
INSERT INTO "calls" VALUES('call-finished','6640f8b49e00dd84d4c31a797',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false}',1,'{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false}',NULL,'"filled"');
INSERT INTO "calls" VALUES('call-pending','6640f8b4e05b4a624b26dacb1',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "private": false, "contained": false}',0,NULL,NULL,NULL);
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
INSERT INTO "marks" VALUES('receipts','"{\"receipts\":1,\"link\":\"aec1c81307c47bc23f65782a5b2c817625ec35d466b47af68b075c19a214364f\",\"signature\":\"592f8d5595eaf16abbb8508dde7b1041bc5cad90afb99c2cb027580c928d30b00980404b5a6793cf16e9b8dd598eeeb1b46175839413c526d50d46e96ef43704\"}"');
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
INSERT INTO "receipts" VALUES(1,'call:call-finished','{"number":1,"parts":[{"role":"event","at":"2027-01-02T05:29:45.086+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"48c9caa18ea98b94a82e294916b0df29"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"8e218dbcaba37de99df8950c52fffeed"}],"previous":"39242b04e0bd5b5eb3c1a9d45edce94a9d34941036e7e57bfff846e27f324be5","hash":"59409be8e25616f7471ce3ac02187011a82b57061031036c911b8388bdc01b81","signature":"18aa526aeb41cf2f830bac8456ef07f64ca0c60a49f10c36a8d1818daea8d1826a086660e83ad13c1f6e5d65765f75453429631b85e1d60300e4f6f81cda0c00"}');
CREATE TABLE rounds (
	turn_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	cut_short BOOLEAN NOT NULL, 
	PRIMARY KEY (turn_id, number), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('6640f8b49e00dd84d4c31a797',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}}',0);
INSERT INTO "rounds" VALUES('6640f8b4e05b4a624b26dacb1',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}}',0);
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
INSERT INTO "sealed" VALUES('vault',X'84A0D8EC13ED14D0E860320A6F05218EFC92778D2B0FB43C1A7AAE2BB9AE0E75F12ED3A8');
INSERT INTO "sealed" VALUES('receipts',X'84A0D8EC13ED14D0FC798A4FFD5ACE03896437447454C0C83165E15AE9B4BA7DA3D69F4EE1B4E082BDD7D14DE57190454299E224E800258A7D5B1E0973E286DDDBD36F49');
INSERT INTO "sealed" VALUES('token',X'84A0D8EC13ED14D02F51FE53B00F4600CB7CA78B2DC384A9577A803C857947AF3A8090DC611AE5FBFDBDA52766DC207D');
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
INSERT INTO "turns" VALUES('6640f8b49e00dd84d4c31a797','slack','finished','thread','C1','UALICE',1.79886778442521810534e+09,'{}',NULL,'done',NULL,1,1,NULL,0,NULL,0,0,0,'{}');
INSERT INTO "turns" VALUES('6640f8b4e05b4a624b26dacb1','slack','pending','thread','C1','UALICE',1.7988677846969964504e+09,'{"text": "BTC \u3092\u8cb7\u3063\u3066"}',NULL,'parked',4102444800.0,1,0,NULL,1,'card-pending',0,0,1,'{}');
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
