"""Notices a call that could carry a conversation's data outside.

Each reason names one destination, and is not given again in a conversation once its asker has approved it.
"""

from collections.abc import Collection

from collmbo_bot.core.tools import READ_RESOURCE
from collmbo_bot.guard.provenance.addresses import Address, addresses_in, takes_address
from collmbo_bot.guard.provenance.conversation import holds_outside_text, private_sources
from collmbo_bot.guard.provenance.origins import Origins
from collmbo_bot.locales.phrases import phrase


def reasons_to_ask(origins: Origins, sites: Collection[str]) -> list[str]:
    """`sites` are those that never ask."""
    context = origins.context
    tool = context.tool
    if tool.contained or tool.internal or (tool.closed_world and tool.read_only) or not origins.values:
        return []
    owners = sorted(server.name for server in private_sources(context) - {tool.server})
    is_steered = holds_outside_text(context)
    if not (owners or is_steered):
        return []
    addresses = [] if tool.closed_world else _addresses(origins)
    outside = [address for address in addresses if not address.is_within(sites)]
    reasons = []
    if owners and not _is_all_the_askers(origins):
        # A read that is given an address goes there. Any other call goes to its server too.
        fetches = tool.read_only and addresses and any(map(takes_address, origins.values))
        places = [*(() if fetches else [tool.server.name]), *(address.site for address in outside)]
        reasons += [
            phrase(
                "This conversation holds private data from {owner}, which this call could carry to {place}. "
                "If you approve, later calls here may too.",
                owner=owner,
                place=place,
            )
            for owner in owners
            for place in places
        ]
    if is_steered:
        reasons += [
            phrase(
                "It carries an address at {site} that no person or result supplied, and outside text may have "
                "steered the model. If you approve, later calls here may go to that site too.",
                site=address.site,
            )
            for address in origins.made_up([address for address in outside if not address.is_mail])
        ]
    return list(dict.fromkeys(reasons))


def _addresses(origins: Origins) -> list[Address]:
    tool = origins.context.tool
    found = [
        each for value in origins.values for each in addresses_in(value, bare_in_prose=not tool.read_only)
    ]
    if tool.name == READ_RESOURCE:
        # A URI such as forge://run/7 is a name on its own server.
        return [each for each in found if "." in each.host or each.text.lower().startswith("http")]
    return [each for each in found if not (each.is_mail and tool.read_only)]


def _is_all_the_askers(origins: Origins) -> bool:
    """Whether the call holds nothing but what the asker wrote, and so carries nothing else away."""
    return all(
        value.is_default
        or origins.is_said(value)
        or (takes_address(value) and not origins.not_from_asker(addresses_in(value, bare_in_prose=False)))
        for value in origins.values
    ) and all(len(value.path) == 1 and value.schema for value in origins.values)
