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
    attended_at double precision,
    cause json,
    resumed_leg integer
);
CREATE TABLE public.votes (
    approval_id text NOT NULL,
    person_id text NOT NULL,
    approve boolean NOT NULL,
    person json NOT NULL,
    at double precision NOT NULL
);
INSERT INTO public.approvals VALUES ('card-pending', '6641643628b3402cda7cf456e', NULL, '[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}]', '[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": []}]', '[]', 4102444800, false, 'thread', 'pending');
INSERT INTO public.calls VALUES ('call-finished', '66416436225bc588ecf16782a', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}', true, '{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": [], "from_server": false}', NULL, '"filled"');
INSERT INTO public.calls VALUES ('call-pending', '6641643628b3402cda7cf456e', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "asker": null, "wordings": {}}', false, NULL, NULL, NULL);
INSERT INTO public.collmbo_format VALUES ('2');
INSERT INTO public.grants VALUES ('grant-1', 'broker-1', 'broker', 'order', 'UALICE', '', NULL, NULL);
INSERT INTO public.marks VALUES ('receipts', '"{\"receipts\":1,\"link\":\"c8099ed203de85f8557f6bd470a74cf2459814cfb38f3d9821b80b18dc6d5420\",\"signature\":\"7a95e5b62f5af52d5bb3e3fa9c06541cf73df057e4dbc393d1200570569a5b0abce5cd1fa54c808a6bda271ef8bb3e9940c032204a52490723f846791ab26a03\"}"');
INSERT INTO public.receipt_people VALUES ('UALICE', 1);
INSERT INTO public.receipts VALUES (1, 'call:call-finished', '{"number":1,"parts":[{"role":"event","at":"2027-01-02T13:30:42.872+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"422e9de98317d6520bd8d4b3c9a48d97"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"fcc388da50e9e0e637968d78a52ec834"}],"previous":"689e7637b3493eed73750f8b1613ad2ac8c0bf93fc3b7edb470ea7bad0a0834b","hash":"49d6b27dcce31714c3557b5c4e752f50c73f69c002b7b2c154f20430d8b5ebd7","signature":"c60c9a9cfe0c528dc91b6579fcfceaeb259acd5e638c15eaf794ceee793eb3f1cbfdddce5a455bc3de6ef3710800f606358af199d09f2206d56368b16e937c03"}');
INSERT INTO public.rounds VALUES ('66416436225bc588ecf16782a', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": []}', false);
INSERT INTO public.rounds VALUES ('6641643628b3402cda7cf456e', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": []}', false);
INSERT INTO public.sealed VALUES ('vault', '\x84a0d8ec13ed14d007a3a8773c1601b9b61ffb4639edcf8e51113b8dfca7423b53635849');
INSERT INTO public.sealed VALUES ('receipts', '\x84a0d8ec13ed14d0b1ed24e639bdb247927bd138b2356186115baaba12ac57dfd698d5bd0ed87db3614dd3159fcee0259336577feccc9dae726dd8366c9cc20a56cf33c3');
INSERT INTO public.sealed VALUES ('token', '\x84a0d8ec13ed14d0d5072362801e87929d5e02edcd1a3eec7dec3500a049b2621dc9851a868d2313864e84aee3e68ed5');
INSERT INTO public.turns VALUES ('66416436225bc588ecf16782a', 'slack', 'finished', 'thread', 'C1', 'UALICE', 1798896642.8275805, '{}', NULL, 'done', NULL, 1, 1, NULL, 0, NULL, false, 0, 0, '{}', false, NULL, NULL, NULL);
INSERT INTO public.turns VALUES ('6641643628b3402cda7cf456e', 'slack', 'pending', 'thread', 'C1', 'UALICE', 1798896642.8536067, '{"text": "BTC \u3092\u8cb7\u3063\u3066"}', NULL, 'parked', 4102444800, 1, 0, NULL, 1, 'card-pending', false, 0, 1, '{}', false, NULL, '{"kind": "message", "refused": false}', NULL);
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
