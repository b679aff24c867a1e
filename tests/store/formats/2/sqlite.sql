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
INSERT INTO "approvals" VALUES('card-pending','66415bfb20905fd58ad2a1868',NULL,'[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "asker": null, "wordings": {}}]','[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": []}]','[]',4102444800.0,0,'thread','pending');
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
INSERT INTO "calls" VALUES('call-finished','66415bfb1d37d0aab47667b81',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "asker": null, "wordings": {}}',1,'{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": []}',NULL,'"filled"');
INSERT INTO "calls" VALUES('call-pending','66415bfb20905fd58ad2a1868',0,0,'{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}',1,'{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "asker": null, "wordings": {}}',0,NULL,NULL,NULL);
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
	expires_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "grants" VALUES('grant-1','broker-1','broker','order','UALICE','',NULL);
CREATE TABLE marks (
	name TEXT NOT NULL, 
	value JSON NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "marks" VALUES('receipts','"{\"receipts\":1,\"link\":\"487e4e6f536733fbde9d0352ea409cc41ecf4076372345f8057d0d829ed4c354\",\"signature\":\"33c11dcde21fa8741d34053c958bfaf08093b2073f239a37028c12a94795da1c5df7114572bb58cf40e71cb1dfc03a2815d8079a3e06dd28f74a612d43e7d902\"}"');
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
INSERT INTO "receipts" VALUES(1,'call:call-finished','{"number":1,"parts":[{"role":"event","at":"2027-01-02T12:53:53.480+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"d53aecce2597f3594abe026882ba74cf"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"ac713e77b921cf2e9e00d048dad86aa7"}],"previous":"940afbc308ae29ffe3304a8ed0933f75e3819e3d318cbe68c9502b0161f1af10","hash":"ced9553d288d571f4fe44ea35b1ffd2405f3b67cf45d074c30b2350a170c7b57","signature":"d636e7779fbb11c54d55e97b002072bccaf347c13fe69c7d76859fdf4d88061c478b25220247b76ec5ea05180adaa64d397573c06e43be9a161c25c7ae25de08"}');
CREATE TABLE rounds (
	turn_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	message JSON NOT NULL, 
	cut_short BOOLEAN NOT NULL, 
	PRIMARY KEY (turn_id, number), 
	FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE
);
INSERT INTO "rounds" VALUES('66415bfb1d37d0aab47667b81',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}, "sources": []}',0);
INSERT INTO "rounds" VALUES('66415bfb20905fd58ad2a1868',0,'{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}, "sources": []}',0);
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
INSERT INTO "sealed" VALUES('vault',X'84A0D8EC13ED14D03F38E7CF9D8E253645BFE44EA0A2513470849AB42946B6DA6DA3349B');
INSERT INTO "sealed" VALUES('receipts',X'84A0D8EC13ED14D05F0837C54DAC6D7B136BDB671339EBAA4A9004E5F858A624C0A151958A0D01050266CBA7236989D5DFF00D5F3213EE14D2B35B779C9B3E61920AF595');
INSERT INTO "sealed" VALUES('token',X'84A0D8EC13ED14D0DA05F452969370E10463E2EC5A25123A618EAF37F3E217A989CFFF48B2BFE49EA4275EC02BC33B4C');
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
	memo JSON NOT NULL, claimable BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "turns" VALUES('66415bfb1d37d0aab47667b81','slack','finished','thread','C1','UALICE',1.79889443345687890054e+09,'{}',NULL,'done',NULL,1,1,NULL,0,NULL,0,0,0,'{}',0);
INSERT INTO "turns" VALUES('66415bfb20905fd58ad2a1868','slack','pending','thread','C1','UALICE',1.79889443347061657907e+09,'{"text": "BTC \u3092\u8cb7\u3063\u3066"}',NULL,'parked',4102444800.0,1,0,NULL,1,'card-pending',0,0,1,'{}',0);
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
