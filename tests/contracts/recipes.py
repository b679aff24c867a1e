"""Reads docs/recipes.md, so that what the tests run is what people copy."""

import io
import json
import re
from pathlib import Path

import yaml
from dotenv import dotenv_values

PAGE = Path(__file__).parents[2] / "docs/recipes.md"


def recipe(title, moved=None):
    """A section's code blocks, by the last word of their fence. `moved` replaces texts, each of which must be there."""
    section = PAGE.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    for old, new in (moved or {}).items():
        assert old in section, f"The recipe {title!r} no longer has {old!r}."
        section = section.replace(old, str(new))
    return dict(re.findall(r"^```(?:\w+ )?(\S+)\n(.*?)^```$", section, re.MULTILINE | re.DOTALL))


def settings(*recipes):
    """The environment of one bot that follows all these recipes."""
    variables, servers, rules = {}, {}, []
    for blocks in recipes:
        for name, value in dotenv_values(stream=io.StringIO(blocks.get(".env", ""))).items():
            variables[name] = f"{variables[name]}|{value}" if name in variables else value
        servers |= json.loads(blocks["mcp.json"])["mcpServers"] if "mcp.json" in blocks else {}
        rules += yaml.safe_load(blocks["policy.yaml"])["rules"] if "policy.yaml" in blocks else []
    if servers:
        variables["MCP_CONFIG"] = json.dumps({"mcpServers": servers})
    if rules:
        variables["POLICY"] = yaml.safe_dump({"rules": rules})
    return variables
