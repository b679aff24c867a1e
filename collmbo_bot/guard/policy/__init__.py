"""The operator's rules: which calls run, ask first or are refused.

Reading the file: `loader` takes the YAML of `document` into the classes of `spec`, made from `sections`.
Judging a call: `policy` is given a `rulings.CallSummary`, and applies each of the `rules` in the tool's `rule_index`.
A rule is a `matcher`, `hours`, `conditions` and `limits`. A condition tests `arguments` against `keywords`.
A rule's `values` are `expressions` over `operands`: the arguments, and the `facts` that the engine has read.
For `collmbo policy`: `simulator`, `idle` and `drafting`.
"""
