SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.announcements (
    approval_id text NOT NULL,
    place json NOT NULL,
    messages json NOT NULL,
    shown text NOT NULL,
    remind_at double precision,
    claim text NOT NULL,
    claimed_until double precision NOT NULL
);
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
CREATE TABLE public.feedback (
    turn_id text NOT NULL,
    person text NOT NULL,
    good boolean NOT NULL,
    comment json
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
CREATE TABLE public.notes (
    id text NOT NULL,
    scope text NOT NULL,
    owner text NOT NULL,
    text text NOT NULL,
    author text NOT NULL,
    saved_at double precision NOT NULL,
    outside boolean NOT NULL,
    editor text
);
CREATE TABLE public.prompt_texts (
    digest text NOT NULL,
    turn_id text NOT NULL,
    post text,
    person text,
    text json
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
    cut_short boolean NOT NULL,
    record json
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
CREATE TABLE public.summaries (
    id text NOT NULL,
    turn_id text NOT NULL,
    conversation text NOT NULL,
    people text NOT NULL,
    summary json NOT NULL
);
CREATE TABLE public.triggers (
    id text NOT NULL,
    owner text NOT NULL,
    place json NOT NULL,
    task json NOT NULL,
    timezone text NOT NULL,
    source json NOT NULL,
    private_to json,
    paused text NOT NULL,
    idle_since double precision,
    topic text NOT NULL,
    firings json NOT NULL,
    failures integer NOT NULL,
    last_ended text,
    holder text,
    due_at double precision NOT NULL,
    last_event_id text NOT NULL,
    was_true boolean NOT NULL,
    misses integer NOT NULL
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
CREATE TABLE public.usage_totals (
    day text NOT NULL,
    person text NOT NULL,
    channel text NOT NULL,
    model text NOT NULL,
    tool text NOT NULL,
    turns bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    calls bigint NOT NULL,
    failed_calls bigint NOT NULL,
    good bigint NOT NULL,
    bad bigint NOT NULL,
    dollars double precision NOT NULL
);
CREATE TABLE public.votes (
    approval_id text NOT NULL,
    person_id text NOT NULL,
    approve boolean NOT NULL,
    person json NOT NULL,
    at double precision NOT NULL,
    reason json
);
INSERT INTO public.approvals VALUES ('card-pending', '664177dd2572a74db4e9a6d43', NULL, '[{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}]', '[{"people": [], "groups": [], "admins": true, "count": 1, "excluded": [], "send_to": ""}]', '[]', 4102444800, false, 'thread', 'pending');
INSERT INTO public.calls VALUES ('call-finished', '664177dd1da64a2f60741759a', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-finished", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}', true, '{"outcome": "ok", "text": "filled", "media": [], "transient": false, "loads": [], "receipt": "", "sign_in": false, "sources": [], "from_server": false, "seconds": null, "model_written": false, "note": "", "notice": ""}', NULL, '"filled"');
INSERT INTO public.calls VALUES ('call-pending', '664177dd2572a74db4e9a6d43', 0, 0, '{"id": "UALICE", "name": "Alice Aoki", "admin": false, "groups": []}', true, '{"id": "call-pending", "server": {"name": "broker", "identity": "broker-1"}, "tool": "order", "arguments": {"note": "BTC \u3092\u8cb7\u3063\u3066"}, "read_only": false, "sent": false, "result": null, "at": 0.0, "sequence": 0, "private": false, "contained": false, "fingerprint": null, "label": "", "despite": [], "edits": [], "asker": null, "wordings": {}, "replaces_card": null, "marks": [], "grant_covers": "", "schema": {}, "key_parameter": null, "in_private": false, "assessment": null, "parent": null}', false, NULL, NULL, NULL);
INSERT INTO public.collmbo_format VALUES ('2');
INSERT INTO public.grants VALUES ('grant-1', 'broker-1', 'broker', 'order', 'UALICE', '', NULL, NULL);
INSERT INTO public.marks VALUES ('format:triggers', '{"steps": 1}');
INSERT INTO public.marks VALUES ('format:memory', '{"steps": 1}');
INSERT INTO public.marks VALUES ('receipts', '"{\"receipts\":1,\"link\":\"b9643b04789b30e6eb3a417931e74fbb8f8efdae8655b196cbbc4f113c0216fc\",\"signature\":\"973d4185c24a6e482f6e95059504fcc49375d9d3e9b782a5ee7d49b6c6ad7a6e4bf64b2fbc822d079dccaf6c4e74099633b6c35385c64a6c381817e3854de90d\"}"');
INSERT INTO public.receipt_people VALUES ('UALICE', 1);
INSERT INTO public.receipts VALUES (1, 'call:call-finished', '{"number":1,"parts":[{"role":"event","at":"2027-01-02T14:58:38.245+00:00","kind":"call","server":"broker","identity":"broker-1","tool":"order","outcome":"ok","salt":"c37398235c340c780736bbbceab287d8"},{"role":"asker","person":"UALICE","name":"Alice Aoki","channel":"C1","conversation":"thread","arguments":"{\"note\": \"BTC を買って\"}","result_sha256":"8a2f8bcb5572a89ae969186af0e03c56c87c22be98cb81e0c79ef69c80319670","salt":"9e647623c895931ebff103685d42849a"}],"previous":"5b516f647b91e40948fc8f16207794aaa28ff6651a6f47733c5ca283ea1b3a4a","hash":"23a2daf09435ac7720f5a8d32bdb39b08fc68e90c576270239d9c412efc2810d","signature":"d98f404315ae7c80a3217681af041fd64716134de989fd21977806440b4fbff9cdb68c0a97ad7c679cfe7009321e711a03f7ad7043d9925275424176dd451702"}');
INSERT INTO public.rounds VALUES ('664177dd1da64a2f60741759a', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null, "token_ratio": 1.0}', false, NULL);
INSERT INTO public.rounds VALUES ('664177dd2572a74db4e9a6d43', 0, '{"text": "BTC \u3092\u8cb7\u3063\u3066", "requests": [{"id": "1", "name": "order-0", "arguments": "{}", "has_mask": false, "was_joined": false}], "provider_state": {}, "sources": [], "steered": false, "repeats": null, "token_ratio": 1.0}', false, NULL);
INSERT INTO public.sealed VALUES ('vault', '\x84a0d8ec13ed14d01b06ab0d77205fb96e8ac284076ee736af1103935c257c76dd995c88');
INSERT INTO public.sealed VALUES ('receipts', '\x84a0d8ec13ed14d0b0c1fc6f426f57138acfd06f017f7e51b48e1ff92259797e24d64eae7f668d905fd7e82139ddd08a78f09482b1af66eab4d15fbbb7fec663cea12d1e');
INSERT INTO public.sealed VALUES ('token', '\x84a0d8ec13ed14d0f45f8b18cc124a76808c992c138435a0a7bf45db5610bce10cf440eb7d1132f1887ea6eb9a94a627');
INSERT INTO public.turns VALUES ('664177dd1da64a2f60741759a', 'slack', 'finished', 'thread', 'C1', 'UALICE', 1798901918.1941674, '{}', NULL, 'done', NULL, 1, 1, NULL, 0, NULL, false, 0, 0, '{}', false, NULL, NULL, NULL);
INSERT INTO public.turns VALUES ('664177dd2572a74db4e9a6d43', 'slack', 'pending', 'thread', 'C1', 'UALICE', 1798901918.2261379, '{"text": "BTC \u3092\u8cb7\u3063\u3066"}', NULL, 'parked', 4102444800, 1, 0, NULL, 1, 'card-pending', false, 0, 1, '{}', false, NULL, '{"kind": "message", "refused": false, "optional": false, "steers": false, "unanswered": false}', NULL);
INSERT INTO public.usage_totals VALUES ('2027-01-02', 'UALICE', 'C1', '(unknown model)', '(no tool)', 2, 0, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO public.usage_totals VALUES ('2027-01-02', 'UALICE', 'C1', '(unknown model)', 'broker/order', 0, 0, 0, 0, 1, 0, 0, 0, 0);
ALTER TABLE ONLY public.announcements
    ADD CONSTRAINT announcements_pkey PRIMARY KEY (approval_id);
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
ALTER TABLE ONLY public.feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY (turn_id, person);
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (conversation, id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.prompt_texts
    ADD CONSTRAINT prompt_texts_pkey PRIMARY KEY (digest);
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
ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.triggers
    ADD CONSTRAINT triggers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.usage_totals
    ADD CONSTRAINT usage_totals_pkey PRIMARY KEY (day, person, channel, model, tool);
ALTER TABLE ONLY public.votes
    ADD CONSTRAINT votes_pkey PRIMARY KEY (approval_id, person_id, approve);
CREATE INDEX ix_approvals_turn_id ON public.approvals USING btree (turn_id);
CREATE INDEX ix_attempts_person ON public.attempts USING btree (person);
CREATE INDEX ix_calls_turn_id ON public.calls USING btree (turn_id);
CREATE INDEX ix_charges_counter ON public.charges USING btree (counter, person, at);
CREATE INDEX ix_feeds_owner ON public.feeds USING btree (owner);
CREATE INDEX ix_files_turn_id ON public.files USING btree (turn_id);
CREATE UNIQUE INDEX ix_grants_tool ON public.grants USING btree (identity, tool, conversation, person);
CREATE INDEX ix_notes_owner ON public.notes USING btree (owner);
CREATE INDEX ix_prompt_texts_post ON public.prompt_texts USING btree (post);
CREATE INDEX ix_prompt_texts_turn_id ON public.prompt_texts USING btree (turn_id);
CREATE INDEX ix_questions_turn_id ON public.questions USING btree (turn_id);
CREATE UNIQUE INDEX ix_receipts_id ON public.receipts USING btree (id);
CREATE INDEX ix_schedules_next_at ON public.schedules USING btree (next_at);
CREATE INDEX ix_schedules_owner ON public.schedules USING btree (owner);
CREATE INDEX ix_schedules_running ON public.schedules USING btree (running);
CREATE INDEX ix_summaries_turn_id ON public.summaries USING btree (turn_id);
CREATE INDEX ix_triggers_owner ON public.triggers USING btree (owner);
CREATE INDEX ix_triggers_topic ON public.triggers USING btree (topic);
CREATE INDEX ix_turns_at ON public.turns USING btree (at);
CREATE INDEX ix_turns_conversation ON public.turns USING btree (surface, conversation, at);
CREATE INDEX ix_turns_due ON public.turns USING btree (surface, due_at);
CREATE UNIQUE INDEX ix_turns_floor ON public.turns USING btree (surface, floor);
CREATE UNIQUE INDEX ix_turns_key ON public.turns USING btree (surface, key);
CREATE INDEX ix_turns_moved ON public.turns USING btree (surface, moved_from);
ALTER TABLE ONLY public.announcements
    ADD CONSTRAINT announcements_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.calls
    ADD CONSTRAINT calls_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.feedback
    ADD CONSTRAINT feedback_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.prompt_texts
    ADD CONSTRAINT prompt_texts_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.questions
    ADD CONSTRAINT questions_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.rounds
    ADD CONSTRAINT rounds_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.summaries
    ADD CONSTRAINT summaries_turn_id_fkey FOREIGN KEY (turn_id) REFERENCES public.turns(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.votes
    ADD CONSTRAINT votes_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
