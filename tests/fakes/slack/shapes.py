"""Checks for the shape of JSON, which complain in Slack's manner."""

from tests.fakes.slack.access import Refused


class Invalid(Exception):
    def __init__(self, problem, path):
        super().__init__(f"{problem} [json-pointer:{path}]")


def string(most=None, least=1):
    def check(value, path):
        if not isinstance(value, str):
            raise Invalid("must provide a string", path)
        if len(value) < least:
            raise Invalid(f"must be more than {least - 1} characters", path)
        if most and len(value) > most:
            raise Invalid(f"must be less than {most + 1} characters", path)

    return check


def one_of(*values):
    def check(value, path):
        if value not in values:
            raise Invalid(f"must be one of {values}", path)

    return check


def array(item, most=None, least=1):
    def check(value, path):
        if not isinstance(value, list) or len(value) < least:
            raise Invalid(f"must provide an array of at least {least} items", path)
        if most and len(value) > most:
            raise Invalid(f"no more than {most} items allowed", path)
        for index, element in enumerate(value):
            item(element, f"{path}/{index}")

    return check


def anything(value, path):
    pass


def shape(needs=None, **optional):
    fields = {"type": anything, **optional, **(needs or {})}

    def check(value, path):
        if not isinstance(value, dict):
            raise Invalid("must provide an object", path)
        for name in (needs or {}).keys() - value.keys():
            raise Invalid(f"missing required field: {name}", path)
        for name, field in value.items():
            if name not in fields:
                raise Invalid(f"invalid additional property: {name}", path)
            fields[name](field, f"{path}/{name}")

    return check


def typed(**shapes):
    def check(value, path):
        kind = value.get("type") if isinstance(value, dict) else None
        if kind not in shapes:
            raise Invalid(f"unsupported type: {kind}", path)
        shapes[kind](value, path)

    return check


def check(rule, value, path, error):
    try:
        rule(value, path)
    except Invalid as problem:
        raise Refused(error, str(problem)) from None
