SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.approvals (
    id text NOT NULL,
    turn_id text NOT NULL,
    sign_in json,
    calls json NOT NULL,
    quorums json NOT NULL,
    reasons json NOT NULL,
    expires_at double precision NOT NULL,
    grantable boolean NOT NULL,
    conversation text NOT NULL,
    decision text NOT NULL
);
CREATE TABLE public.attempts (
    name text NOT NULL,
    person text NOT NULL,
    identity text NOT NULL,
    expires_at double precision NOT NULL,
    answered boolean NOT NULL,
    guesses integer NOT NULL
);
CREATE TABLE public.calls (
    id text NOT NULL,
    turn_id text NOT NULL,
    round integer NOT NULL,
    "position" integer NOT NULL,
    requester json,
    valid boolean NOT NULL,
    call json NOT NULL,
    sent boolean NOT NULL,
    result json,
    media json,
    whole_text json
);
CREATE TABLE public.charges (
    call_id text NOT NULL,
    counter text NOT NULL,
    person text NOT NULL,
    at double precision NOT NULL,
    amount text NOT NULL
);
CREATE TABLE public.collmbo_format (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.credentials (
    person text NOT NULL,
    identity text NOT NULL,
    name text NOT NULL,
    session text NOT NULL,
    revision text NOT NULL,
    claimed_until double precision NOT NULL,
    used_at double precision NOT NULL
);
CREATE TABLE public.feeds (
    id text NOT NULL,
    owner text NOT NULL,
    place json NOT NULL,
    server json NOT NULL,
    types json NOT NULL,
    last_event_id text NOT NULL,
    paused text NOT NULL,
    idle_since double precision,
    holder text,
    held_until double precision NOT NULL,
    hour_began double precision NOT NULL,
    posts integer NOT NULL
);
CREATE TABLE public.files (
    conversation text NOT NULL,
    id text NOT NULL,
    turn_id text NOT NULL,
    owner text,
    reading json NOT NULL,
    text bytea,
    content bytea
);
CREATE TABLE public.grants (
    id text NOT NULL,
    identity text NOT NULL,
    server text NOT NULL,
    tool text NOT NULL,
    person text NOT NULL,
    conversation text NOT NULL,
    expires_at double precision,
    fingerprint text
);
CREATE TABLE public.marks (
    name text NOT NULL,
    value json NOT NULL
);
CREATE TABLE public.questions (
    id text NOT NULL,
    turn_id text NOT NULL,
    server text NOT NULL,
    question json NOT NULL,
    answer json
);
CREATE TABLE public.receipt_people (
    person text NOT NULL,
    number integer NOT NULL
);
CREATE TABLE public.receipts (
    number integer NOT NULL,
    id text NOT NULL,
    line text NOT NULL
);
CREATE TABLE public.rounds (
    turn_id text NOT NULL,
    number integer NOT NULL,
    message json NOT NULL,
    cut_short boolean NOT NULL
);
CREATE TABLE public.schedules (
    id text NOT NULL,
    owner text NOT NULL,
    place json NOT NULL,
    task json NOT NULL,
    timezone text NOT NULL,
    cron text,
    next_at double precision,
    paused text NOT NULL,
    runs json NOT NULL,
    run_key text,
    running boolean NOT NULL,
    failures integer NOT NULL,
    looks integer NOT NULL,
    idle_since double precision
);
CREATE TABLE public.sealed (
    name text NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE public.spending (
    day double precision NOT NULL,
    person text NOT NULL,
    tokens bigint NOT NULL,
    dollars double precision NOT NULL
);
CREATE TABLE public.turns (
    id text NOT NULL,
    surface text NOT NULL,
    key text NOT NULL,
    conversation text NOT NULL,
    channel text NOT NULL,
    requester text,
    at double precision NOT NULL,
    origin json NOT NULL,
    moved_from text,
    state text NOT NULL,
    due_at double precision,
    lease integer NOT NULL,
    attempt integer NOT NULL,
    floor text,
    leg integer NOT NULL,
    card text,
    stopped boolean NOT NULL,
    first_round integer NOT NULL,
    shown integer NOT NULL,
    memo json NOT NULL,
    claimable boolean DEFAULT false NOT NULL,
    attended_at double precision
);
CREATE TABLE public.votes (
    approval_id text NOT NULL,
    person_id text NOT NULL,
    approve boolean NOT NULL,
    person json NOT NULL,
    at double precision NOT NULL
);
INSERT INTO public.approvals VALUES ('card-pending', '66415c92b17e7bfdd2bc13cae', NULL, '[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}]', '[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": []}]', '[]', 4102444800, false, 'thread', 'pending');
INSERT INTO public.calls VALUES ('call-finished', '66415c92adf096aa8cd5d9e2e', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}', true, '{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": [], "from_server": false}', NULL, '"filled"');
INSERT INTO public.calls VALUES ('call-pending', '66415c92b17e7bfdd2bc13cae', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}', false, NULL, NULL, NULL);
INSERT INTO public.collmbo_format VALUES ('2');
INSERT INTO public.grants VALUES ('grant-1', 'broker-1', 'broker', 'order', 'UALICE', '', NULL, NULL);
INSERT INTO public.marks VALUES ('receipts', '"{\"receipts\":1,\"link\":\"04b89c3ef20b047dae694730c918757ebcc765854a9e5836ad0bc9ad4a5ec447\",\"signature\":\"b980448b2518db56a2d335d09f7cf4d2527f5f7a75d6415ac32bbbcfbbbf35248531440fb3b2f782a0ab1831247b6a9de7add3cc7fa7c5a3c5c2d1a44433540d\"}"');
INSERT INTO public.receipt_people VALUES ('UALICE', 1);
INSERT INTO public.receipts VALUES (1, 'call:call-finished', '{"number":1,"parts":[{"role":"event","at":"2027-01-02T12:56:32.458+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"8b80c9466136ec969a587cab4f4f56ef"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"e7dca35e3e6a830b1a785cde34326758"}],"previous":"ec7f88a0c8d50a23181f502642a7599652070a1c3d7e680e0bd3db7a6eaa5ff8","hash":"c532bac074ac448ff26680b4a07cc11780c47f2aca0cc75b56796ff3e4760776","signature":"2d7e2f02b2e1f84772cebab0cd670dbfcc00f2ca38bca617ce8770aeb350430b8fa6a72debd833fb2e11ee56b79a94c6ce32d5b527249cbcf97201d399407102"}');
INSERT INTO public.rounds VALUES ('66415c92adf096aa8cd5d9e2e', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}, "sources": []}', false);
INSERT INTO public.rounds VALUES ('66415c92b17e7bfdd2bc13cae', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}"}], "provider_state": {}, "sources": []}', false);
INSERT INTO public.sealed VALUES ('vault', '\x84a0d8ec13ed14d0e81e78433ee34240043d6693683dbb83d0c0053cf727dcb16cc5be0e');
INSERT INTO public.sealed VALUES ('receipts', '\x84a0d8ec13ed14d0f83bb009df8cb33df6e7f108d180d333a2c990b56d8fb108e352a8ff734d338a4a75dc3b97faa75f75ff16ff7c7d59f095f033476657fd47440b6d15');
INSERT INTO public.sealed VALUES ('token', '\x84a0d8ec13ed14d0a09c01425569ccc3be065b143ad0b2c9e628f98153935eeb343efc19313fbd8648d1c2adf7712269');
INSERT INTO public.turns VALUES ('66415c92adf096aa8cd5d9e2e', 'slack', 'finished', 'thread', 'C1', 'UALICE', 1798894592.3847218, '{}', NULL, 'done', NULL, 1, 1, NULL, 0, NULL, false, 0, 0, '{}', false, NULL);
INSERT INTO public.turns VALUES ('66415c92b17e7bfdd2bc13cae', 'slack', 'pending', 'thread', 'C1', 'UALICE', 1798894592.3992903, '{"text": "BTC \u3092\u8cb7\u3063\u3066"}', NULL, 'parked', 4102444800, 1, 0, NULL, 1, 'card-pending', false, 0, 1, '{}', false, NULL);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.charges
    ADD CONSTRAINT charges_pkey PRIMARY KEY (call_id, counter);
ALTER TABLE ONLY public.collmbo_format
    ADD CONSTRAINT collmbo_format_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (person, identity);
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (conversation, id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipt_people
    ADD CONSTRAINT receipt_people_pkey PRIMARY KEY (person, number);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.rounds
    ADD CONSTRAINT rounds_pkey PRIMARY KEY (turn_id, number);
ALTER TABLE ONLY public.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sealed
    ADD CONSTRAINT sealed_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.spending
    ADD CONSTRAINT spending_pkey PRIMARY KEY (day, person);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.votes
    ADD CONSTRAINT votes_pkey PRIMARY KEY (approval_id, person_id, approve);
CREATE INDEX ix_approvals_turn_id ON public.approvals USING btree (turn_id);
CREATE INDEX ix_attempts_person ON public.attempts USING btree (person);
CREATE INDEX ix_calls_turn_id ON public.calls USING btree (turn_id);
CREATE INDEX ix_charges_counter ON public.charges USING btree (counter, person, at);
CREATE INDEX ix_feeds_owner ON public.feeds USING btree (owner);
CREATE INDEX ix_files_turn_id ON public.files USING btree (turn_id);
CREATE UNIQUE INDEX ix_grants_tool ON public.grants USING btree (identity, tool, conversation, person);
CREATE INDEX ix_questions_turn_id ON public.questions USING btree (turn_id);
CREATE UNIQUE INDEX ix_receipts_id ON public.receipts USING btree (id);
CREATE INDEX ix_schedules_next_at ON public.schedules USING btree (next_at);
CREATE INDEX ix_schedules_owner ON public.schedules USING btree (owner);
CREATE INDEX ix_schedules_running ON public.schedules USING btree (running);
CREATE INDEX ix_turns_at ON public.turns USING btree (at);
CREATE INDEX ix_turns_conversation ON public.turns USING btree (surface, conversation, at);
CREATE INDEX ix_turns_due ON public.turns USING btree (surface, due_at);
CREATE UNIQUE INDEX ix_turns_floor ON public.turns USING btree (surface, floor);
CREATE UNIQUE INDEX ix_turns_key ON public.turns USING btree (surface, key);
CREATE INDEX ix_turns_moved ON public.turns USING btree (surface, moved_from);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rounds
    ADD CONSTRAINT rounds_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.votes
    ADD CONSTRAINT votes_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
