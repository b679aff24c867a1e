"""Reads docs/recipes.md, so that what the tests run is what people copy."""

import io
import json

import yaml
from dotenv import dotenv_values

from tests.manual.pages import blocks, read


def recipe(title, moved=None):
    """A section's code blocks, by the last word of their fence. `moved` replaces texts, each of which must be there."""
    section = read("docs/recipes.md", title)
    for old, new in (moved or {}).items():
        assert old in section, f"The recipe {title!r} no longer has {old!r}."
        section = section.replace(old, str(new))
    return {name or language: text for language, name, text in blocks(section)}


def settings(*recipes):
    """The environment of one bot that follows all these recipes."""
    variables, servers, rules = {}, {}, []
    for files in recipes:
        for name, value in dotenv_values(stream=io.StringIO(files.get(".env", ""))).items():
            variables[name] = f"{variables[name]}|{value}" if name in variables else value
        servers |= json.loads(files["mcp.json"])["mcpServers"] if "mcp.json" in files else {}
        rules += yaml.safe_load(files["policy.yaml"])["rules"] if "policy.yaml" in files else []
    if servers:
        variables["MCP_CONFIG"] = json.dumps({"mcpServers": servers})
    if rules:
        variables["POLICY"] = yaml.safe_dump({"rules": rules}, sort_keys=False)
    return variables
