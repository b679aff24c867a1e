"""Works out what CloudFormation would make of ecs/stack.yaml for a set of parameters."""

import re

import yaml

from tests.deploy.dockerfile import ROOT

TEMPLATE = ROOT / "ecs/stack.yaml"
SECRET = "arn:aws:secretsmanager:us-east-1:111122223333:secret:collmbo-AbCdEf"
_NO_VALUE = object()


class _Loader(yaml.SafeLoader):
    def function(self, name, node):
        scalar = isinstance(node, yaml.ScalarNode)
        return {
            f"!{name}": self.construct_scalar(node) if scalar else self.construct_sequence(node, deep=True)
        }


_Loader.add_multi_constructor("!", _Loader.function)


class Stack:
    """`values` are parameters, and attributes such as "Postgres.Endpoint.Port". Others stand as <Name>."""

    def __init__(self, **values):
        self._template = yaml.load(TEMPLATE.read_text(), _Loader)
        self.parameters = self._template["Parameters"]
        defaults = {name: given["Default"] for name, given in self.parameters.items() if "Default" in given}
        self._values = defaults | {"SecretArn": SECRET, "AWS::NoValue": _NO_VALUE} | values
        self.resources = {
            name: self._resolve(resource["Properties"])
            for name, resource in self._template["Resources"].items()
            if "Condition" not in resource or self._holds(resource["Condition"])
        }
        self.bot, self.sidecar = self.resources["Task"]["ContainerDefinitions"]

    def environment(self, secret, database_password=None):
        """The bot's variables. Like ECS, this fails if the secret lacks a key."""
        stored = {f"{SECRET}:{key}::": value for key, value in secret.items()}
        stored["<PostgresPassword>"] = database_password
        plain = {entry["Name"]: entry["Value"] for entry in self.bot["Environment"]}
        return plain | {entry["Name"]: stored[entry["ValueFrom"]] for entry in self.bot["Secrets"]}

    def permissions(self, role):
        (policy,) = self.resources[role]["Policies"]
        statements = policy["PolicyDocument"]["Statement"]
        return {action: statement["Resource"] for statement in statements for action in statement["Action"]}

    def _holds(self, condition):
        return self._resolve(self._template["Conditions"][condition])

    def _value(self, name):
        return self._values.get(name, f"<{name}>")

    def _resolve(self, node):
        match node:
            case {"!Ref": name} | {"!GetAtt": name}:
                return self._value(name)
            case {"!Sub": text}:
                return re.sub(r"\$\{(.+?)\}", lambda name: str(self._value(name[1])), text)
            case {"!If": [condition, then, otherwise]}:
                return self._resolve(then if self._holds(condition) else otherwise)
            case {"!Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
            case {"!Not": [condition]}:
                return not self._resolve(condition)
            case dict():
                return {
                    key: got for key, value in node.items() if (got := self._resolve(value)) is not _NO_VALUE
                }
            case list():
                return [item for item in map(self._resolve, node) if item is not _NO_VALUE]
        return node
