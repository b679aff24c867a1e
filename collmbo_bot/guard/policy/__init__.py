"""The operator's rules: which calls run, ask first or are refused.

Reading the file: `loader` takes the YAML of `document` into the classes of `spec`, made from `sections`.
Judging a call: `policy` is given `rulings.CallSummary`, and applies each of the `rules` on the tool's `shortlist`.
A rule is a `matcher`, `conditions` and `limits`. A condition tests `arguments` against `keywords`.
For `collmbo policy`: `rehearsal`, `idle` and `drafting`.
"""
