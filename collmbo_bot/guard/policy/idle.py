"""Finds the parts of a policy that guard nothing, as a misspelt name does."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.core.tools import object_at, required_in
from collmbo_bot.guard.policy.conditions import named_arguments
from collmbo_bot.guard.policy.document import quoted
from collmbo_bot.guard.policy.matcher import any_glob, has_wildcard
from collmbo_bot.guard.policy.policy import Policy
from collmbo_bot.guard.policy.rules import Rule, mention


def idle_parts(policy: Policy, tools: Sequence[Tool], personal: Collection[str] = ()) -> Iterator[str]:
    """Yield a sentence for each part of the policy that these tools give nothing to work on.

    `personal` names the servers whose tools are not known. A rule that may mean one has only its servers checked.
    """
    personal = set(map(str.lower, personal))
    servers = {tool.server.name.lower() for tool in tools} | personal
    names = {name.lower() for tool in tools for name in (tool.name, f"{tool.server.name}/{tool.name}")}
    for name, mode in policy.modes.items():
        if name not in servers:
            yield f"The server {quoted(name)} is set to {mode}, but no server of that name has tools."
    for rule in policy.rules:
        matched = [tool for tool in tools if rule.matcher.covers(tool.server.name, tool.name, tool.read_only)]
        if any(map(rule.matcher.may_cover, personal)):
            faults = list(_unknown_names(rule, {"server": servers}))
        elif matched:
            faults = [
                *_unknown_names(rule, {"server": servers, "tool": names}),
                *_unknown_arguments(rule, matched),
                *_unreadable_facts(rule, matched, tools, personal),
            ]
        else:
            faults = ["matches no tool"]
        yield from (f"{mention(rule.spec.name)} {fault}." for fault in faults)
    for glob in policy.spared:
        server = glob.partition("/")[0] if "/" in glob else "*"
        if not any(map(any_glob([glob]), names)) and not any(map(any_glob([server]), personal)):
            yield f"The freeze spares {quoted(glob)}, and there is no such tool."


def _unreadable_facts(
    rule: Rule, matched: Sequence[Tool], tools: Sequence[Tool], personal: Collection[str]
) -> Iterator[str]:
    by_name = {(tool.server.name.lower(), tool.name): tool for tool in tools}
    for name, fact in rule.spec.facts.items():
        servers = {(fact.server or tool.server.name).lower() for tool in matched}
        for server in sorted(servers.difference(personal)):
            reads = f"reads the fact {quoted(name)} from {quoted(f'{server}/{fact.tool}')}"
            if (tool := by_name.get((server, fact.tool))) is None:
                yield f"{reads}, and there is no such tool"
                continue
            if not tool.read_only:
                yield f"{reads}, which is not read-only"
            for extra in sorted(fact.arguments.keys() - object_at(tool.spec.schema, "properties").keys()):
                yield f"{reads}, which has no argument {quoted(extra)}"
            for missing in sorted(set(required_in(tool.spec.schema)) - fact.arguments.keys()):
                yield f"{reads}, which needs the argument {quoted(missing)}"


def _unknown_names(rule: Rule, names: Mapping[str, set[str]]) -> Iterator[str]:
    """One in a list, or under `except`, is missed though the rule has other work."""
    for match in (rule.spec, *rule.spec.except_):
        for kind, known in names.items():
            for name in match.server if kind == "server" else match.tool:
                if name not in known and not has_wildcard(name):
                    yield f"names the {kind} {quoted(name)}, and there is no such {kind}"


def _unknown_arguments(rule: Rule, tools: Sequence[Tool]) -> Iterator[str]:
    taken = {name for tool in tools for name in object_at(tool.spec.schema, "properties")}
    for path in sorted(named_arguments(rule.spec)):
        if path not in taken and path.partition(".")[0] not in taken:
            yield f"names the argument {quoted(path)}, which none of its tools has"
