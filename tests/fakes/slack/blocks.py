"""Block Kit's rules: the fields of each object, their sizes, and the limits on a whole surface."""

from tests.fakes.slack import markup
from tests.fakes.slack.access import Refused
from tests.fakes.slack.shapes import Invalid, anything, array, check, one_of, shape, string, typed

MARKDOWN_LIMIT = 12_000
# Text with styles has been refused at 11,341 characters.
STYLED_LIMIT = 11_340
TABLE_LIMIT = 10_000


FLAG = one_of(True, False)


def text_shapes(most):
    return {
        "plain_text": shape({"text": string(most)}, emoji=FLAG),
        "mrkdwn": shape({"text": string(most)}, verbatim=FLAG),
    }


def text(most):
    return typed(**text_shapes(most))


def plain(most):
    return typed(plain_text=text_shapes(most)["plain_text"])


def block(needs=None, **optional):
    return shape(needs, block_id=string(255), **optional)


def control(needs=None, **optional):
    return shape(needs, action_id=string(255), confirm=CONFIRM, focus_on_load=FLAG, **optional)


def field(needs=None, **optional):
    return control(needs, placeholder=plain(150), dispatch_action_config=anything, **optional)


STYLE = one_of("primary", "danger")
CONFIRM = shape(
    {"title": plain(100), "text": text(300), "confirm": plain(30), "deny": plain(30)}, style=STYLE
)
OPTION = shape({"text": text(75), "value": string(150)}, description=text(75), url=string(3000))
BUTTON = control(
    {"text": plain(75)}, value=string(2000), url=string(3000), style=STYLE, accessibility_label=string(75)
)
IMAGE = shape({"alt_text": string(2000)}, image_url=string(3000), slack_file=anything)
CHOICES = {
    "options": array(OPTION, 100),
    "option_groups": array(shape({"label": plain(75), "options": array(OPTION, 100)}), 100),
}
PICKERS = {
    "static_select": field(initial_option=OPTION, **CHOICES),
    "multi_static_select": field(initial_options=array(OPTION), max_selected_items=anything, **CHOICES),
    "radio_buttons": control({"options": array(OPTION, 10)}, initial_option=OPTION),
    "checkboxes": control({"options": array(OPTION, 10)}, initial_options=array(OPTION)),
    "datepicker": field(initial_date=string(10)),
    "timepicker": field(initial_time=string(5), timezone=string()),
    "datetimepicker": control(initial_date_time=anything),
    "users_select": field(initial_user=string()),
    "conversations_select": field(initial_conversation=string(), filter=anything),
}
LENGTH = one_of(*range(3001))
INPUTS = {
    "plain_text_input": field(
        initial_value=string(3000, 0), multiline=FLAG, min_length=LENGTH, max_length=LENGTH
    ),
    "number_input": field(
        {"is_decimal_allowed": FLAG}, initial_value=string(), min_value=string(), max_value=string()
    ),
    "email_text_input": field(initial_value=string()),
    "url_text_input": field(initial_value=string()),
}
CONTROLS = {"button": BUTTON, "overflow": control({"options": array(OPTION, 5)}), **PICKERS}
SPANS = array(
    typed(
        text=shape({"text": string()}, style=anything),
        link=shape({"url": string()}, text=string(), style=anything, unsafe=FLAG),
        emoji=shape({"name": string()}, unicode=string()),
        user=shape({"user_id": string()}, style=anything),
        channel=shape({"channel_id": string()}, style=anything),
        usergroup=shape({"usergroup_id": string()}, style=anything),
        broadcast=shape({"range": one_of("here", "channel", "everyone")}),
        date=shape({"timestamp": anything, "format": string()}, url=string(), fallback=string()),
    ),
    least=0,
)
PARAGRAPH = shape({"elements": SPANS})
RICH_PART = typed(
    rich_text_section=PARAGRAPH,
    rich_text_quote=shape({"elements": SPANS}, border=anything),
    rich_text_preformatted=shape({"elements": SPANS}, border=anything, language=string()),
    rich_text_list=shape(
        {"style": one_of("bullet", "ordered"), "elements": array(typed(rich_text_section=PARAGRAPH))},
        **dict.fromkeys(["indent", "offset", "border"], anything),
    ),
)
RICH_TEXT = block({"elements": array(RICH_PART)})
CELL = typed(
    raw_text=shape({"text": string()}),
    raw_number=shape({"value": anything, "text": string()}),
    rich_text=RICH_TEXT,
)
STATUS = one_of("pending", "in_progress", "complete", "error")
SOURCES = array(typed(url=shape({"url": string(), "text": string()})), least=0)
TASK_EXTRAS = {"sources": SOURCES, "icon": anything, "hide_title": FLAG}
TASK = block(
    {"task_id": string(255), "title": string(), "status": STATUS},
    details=typed(rich_text=RICH_TEXT),
    output=typed(rich_text=RICH_TEXT),
    **TASK_EXTRAS,
)
EVERYWHERE = {
    "section": block(
        text=text(3000), fields=array(text(2000), 10), accessory=typed(image=IMAGE, **CONTROLS), expand=FLAG
    ),
    "header": block({"text": plain(150)}, level=one_of(1, 2, 3, 4)),
    "divider": block(),
    "context": block({"elements": array(typed(image=IMAGE, **text_shapes(3000)), 10)}),
    "actions": block({"elements": array(typed(**CONTROLS), 25)}),
    "image": block(
        {"alt_text": string(2000)}, image_url=string(3000), slack_file=anything, title=plain(2000)
    ),
    "input": block(
        {"label": plain(2000), "element": typed(**PICKERS, **INPUTS)},
        hint=plain(2000),
        optional=FLAG,
        dispatch_action=FLAG,
    ),
    "rich_text": RICH_TEXT,
}
RATING = shape({"text": plain(75), "value": string(2000)}, accessibility_label=string(75))
FEEDBACK = shape({"positive_button": RATING, "negative_button": RATING}, action_id=string(255))
MESSAGE_BLOCK = typed(
    **EVERYWHERE,
    markdown=block({"text": string()}),
    table=block({"rows": array(array(CELL, 20), 100)}, column_settings=array(anything, 20, 0)),
    task_card=TASK,
    plan=block({"title": string()}, tasks=array(TASK, least=0)),
    context_actions=block({"elements": array(typed(feedback_buttons=FEEDBACK, icon_button=anything), 5)}),
)
CHUNK = typed(
    markdown_text=shape({"text": string(least=0)}),
    plan_update=shape({"title": string(256)}),
    task_update=shape(
        {"id": string(256), "title": string(256), "status": STATUS},
        details=string(256, 0),
        output=string(256, 0),
        **TASK_EXTRAS,
    ),
    blocks=shape({"blocks": array(MESSAGE_BLOCK, 50)}),
)
VIEW_FIELDS = {"private_metadata": string(3000, 0), "callback_id": string(255, 0), "external_id": string(255)}
MODAL = typed(
    modal=shape(
        {"title": plain(24), "blocks": array(typed(**EVERYWHERE, alert=anything), 100, 0)},
        **dict.fromkeys(["submit", "close"], plain(24)),
        **dict.fromkeys(["clear_on_close", "notify_on_close", "submit_disabled"], FLAG),
        **VIEW_FIELDS,
    )
)
HOME = typed(home=shape({"blocks": array(typed(**EVERYWHERE), 100, 0)}, **VIEW_FIELDS))


def options(element):
    return [
        option for group in element.get("option_groups", [element]) for option in group.get("options", ())
    ]


def _coherent(blocks, path):
    _distinct(blocks, "block_id", path)
    for index, each in enumerate(blocks):
        _distinct(markup.nodes(each), "action_id", f"{path}/{index}")
        if each["type"] == "section" and not each.keys() & {"text", "fields"}:
            raise Invalid("must define either `text` or `fields`", f"{path}/{index}")
        for node in markup.nodes(each):
            chosen = [node["initial_option"]] if "initial_option" in node else node.get("initial_options", [])
            if node.get("type", "").endswith("static_select") and len(node.keys() & CHOICES.keys()) != 1:
                raise Invalid("must define either `options` or `option_groups`", f"{path}/{index}")
            if any(option not in options(node) for option in chosen):
                raise Invalid("an initial option must be one of the options", f"{path}/{index}")


def _distinct(objects, key, path):
    ids = [each[key] for each in objects if key in each]
    if len(ids) != len(set(ids)):
        raise Invalid(f"`{key}` already exists", path)


def too_long(blocks):
    markdown = "".join(each["text"] for each in blocks if each["type"] == "markdown")
    return len(markdown) > (STYLED_LIMIT if any(mark in markdown for mark in "*`[") else MARKDOWN_LIMIT)


def check_message(blocks):
    check(array(MESSAGE_BLOCK, 50, 0), blocks, "/blocks", "invalid_blocks")
    check(_coherent, blocks, "/blocks", "invalid_blocks")
    markdown = [each["text"] for each in blocks if each["type"] == "markdown"]
    if too_long(blocks):
        raise Refused("msg_blocks_too_long")
    if len(blocks) - len(markdown) + sum(map(markup.expanded_size, markdown)) > 50:
        raise Refused("invalid_blocks", "no more than 50 items allowed [json-pointer:/blocks]")
    tables = [each for each in blocks if each["type"] == "table"]
    if len(tables) > 1:
        raise Refused("invalid_blocks", "only_one_table_allowed")
    if sum(len(markup.shown(cell)) for each in tables for row in each["rows"] for cell in row) > TABLE_LIMIT:
        raise Refused("invalid_blocks", f"a table holds {TABLE_LIMIT} characters")


def check_view(view, rule):
    check(rule, view, "/view", "invalid_arguments")
    check(_coherent, view["blocks"], "/view/blocks", "invalid_arguments")
    if rule is MODAL and "submit" not in view and any(each["type"] == "input" for each in view["blocks"]):
        raise Refused("invalid_arguments", "must define `submit` to use an input block [json-pointer:/view]")


def with_ids(blocks, new_id):
    """Slack names the blocks and controls that the app left unnamed."""
    named = []
    for each in blocks:
        each = {"block_id": new_id("b"), **each}
        for node in markup.nodes(each):
            if node.get("type") in CONTROLS or node.get("type") in INPUTS:
                node.setdefault("action_id", new_id("a"))
        named.append(each)
    return named
