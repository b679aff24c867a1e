"""Modals and the Home tab."""

import copy
import json

from tests.fakes.slack import blocks, markup
from tests.fakes.slack.access import Refused, required
from tests.fakes.slack.directory import APP_ID, TEAM_ID

MAX_STACK = 3
# Where a submission puts each control's value, and where the control has its default.
VALUE_KEYS = {
    **dict.fromkeys(blocks.INPUTS, ("value", "initial_value")),
    **dict.fromkeys(["static_select", "radio_buttons"], ("selected_option", "initial_option")),
    **dict.fromkeys(["multi_static_select", "checkboxes"], ("selected_options", "initial_options")),
    "datepicker": ("selected_date", "initial_date"),
    "timepicker": ("selected_time", "initial_time"),
    "datetimepicker": ("selected_date_time", "initial_date_time"),
    "users_select": ("selected_user", "initial_user"),
    "conversations_select": ("selected_conversation", "initial_conversation"),
}


class View:
    """It is live: it shows the view as it stands now."""

    def __init__(self, slack, user, view, rule):
        self.slack, self.user, self.id, self._rule = slack, user, slack.workspace.new_id("V"), rule
        self.is_open, self.below, self.returned_as = True, None, set()
        self.show(view)
        slack.views[self.id] = self

    def show(self, view):
        blocks.check_view(view, self._rule)
        self.blocks = blocks.with_ids(copy.deepcopy(view["blocks"]), self.slack.workspace.new_id)
        self.view, self.hash = view, self.slack.workspace.new_ts()
        self.title, self.text = markup.shown(view.get("title")), markup.shown(self.blocks)
        self.buttons = [markup.shown(button["text"]) for button, _ in markup.buttons(self.blocks)]
        self._inputs = [block for block in self.blocks if block["type"] == "input"]
        self.labels = [markup.shown(block["label"]) for block in self._inputs]

    def wire(self, values=None):
        ids = {"id": self.id, "team_id": TEAM_ID, "app_id": APP_ID, "hash": self.hash}
        ids |= {"root_view_id": self.stack()[-1].id, "previous_view_id": self.below and self.below.id}
        state = {"blocks": self.blocks, "state": {"values": values or {}}}
        return {"private_metadata": "", "callback_id": "", **self.view, **ids, **state}

    def stack(self):
        return [self, *(self.below.stack() if self.below else [])]

    def push(self, view):
        if len(self.stack()) >= MAX_STACK:
            raise Refused("push_limit_reached")
        pushed = View(self.slack, self.user, view, blocks.MODAL)
        pushed.below = self
        return pushed

    def click(self, label, index=0):
        with self.slack.changing():
            fields = {"container": {"type": "view", "view_id": self.id}, "view": self.wire()}
            self.slack.interactions.click(self.blocks, label, index, self.user, **fields)

    def submit(self, answers=None):
        """Fill in the inputs by label, choosing options by their text, and return the errors by label."""
        answers = answers or {}
        assert self.is_open, "The modal is closed."
        assert "submit" in self.view, "The modal has no submit button."
        assert answers.keys() <= set(self.labels), f"The modal's inputs are {self.labels}."
        values, errors, labels = {}, {}, {}
        for label, block in zip(self.labels, self._inputs, strict=True):
            element, labels[block["block_id"]] = block["element"], label
            key, value = _value(element, answers, label)
            values[block["block_id"]] = {element["action_id"]: {"type": element["type"], key: value}}
            if problem := _client_error(block, value):
                errors[label] = problem
        if errors:
            return errors
        followed = []

        def on_ack(response):
            # At once: the app may update the view right after its acknowledgement.
            followed.append(self.slack.api.record("ack", response, lambda: self._follow(response)))

        with self.slack.changing():
            delivery = self.slack.interactions.send(
                "view_submission", self.user, on_ack, view=self.wire(values)
            )
        self.slack.wait_for(lambda: delivery not in self.slack.sockets.pending)
        assert delivery.acknowledged, "The app did not acknowledge the submission in time."
        response = delivery.response or {}
        if response.get("response_action") == "errors":
            assert response["errors"].keys() <= labels.keys(), f"Errors for no input: {response['errors']}"
            return {labels[block_id]: error for block_id, error in response["errors"].items()}
        assert all(body["ok"] for body in followed), f"Slack refuses the answer: {followed}"
        if not response:
            with self.slack.changing():
                self._follow(response)
        return {}

    def _follow(self, response):
        match response.get("response_action"):
            case "errors":
                pass
            case "update":
                self.show(response["view"])
            case "push":
                self.push(response["view"])
            case action:
                for view in self.stack() if action == "clear" else [self]:
                    view.is_open = False

    def close(self):
        with self.slack.changing():
            self.is_open = False
            if self.view.get("notify_on_close"):
                self.slack.interactions.send("view_closed", self.user, view=self.wire(), is_cleared=False)

    def __repr__(self):
        return f"<{self.view['type']} {self.title!r}: {self.text[:300]!r} {self.buttons}>"


def _value(element, answers, label):
    key, initial = VALUE_KEYS[element["type"]]
    if label not in answers:
        return key, element.get(initial, [] if key == "selected_options" else None)
    answer = answers[label]
    options = {markup.shown(option["text"]): option for option in blocks.options(element)}
    if key == "selected_options":
        return key, [options[text] for text in answer]
    if key == "selected_option":
        return key, options[answer]
    return key, (str(answer) or None) if key == "value" else getattr(answer, "id", answer)


def _client_error(block, value):
    """What Slack's own client objects to, before the app hears of the submission."""
    element = block["element"]
    if value in (None, []):
        return None if block.get("optional") else "Please complete this required field."
    if element["type"] == "number_input":
        try:
            number = float(value) if element["is_decimal_allowed"] else int(value)
        except ValueError:
            return "Please enter a valid number."
        if not float(element.get("min_value", "-inf")) <= number <= float(element.get("max_value", "inf")):
            return "The number is out of range."
    lengths = range(element.get("min_length", 0), element.get("max_length", 3000) + 1)
    if element["type"] == "plain_text_input" and len(value) not in lengths:
        return "The text is too short or too long."
    return None


def open_view(slack, args):
    blocks.check_view(required(args, "view"), blocks.MODAL)
    user = slack.interactions.exchange(required(args, "trigger_id"))
    return {"view": View(slack, user, args["view"], blocks.MODAL).wire()}


def push_view(slack, args):
    user = slack.interactions.exchange(required(args, "trigger_id"))
    mine = [view for view in slack.modals if view.user is user]
    if not mine:
        raise Refused("not_found")
    return {"view": mine[-1].push(required(args, "view")).wire()}


def update_view(slack, args):
    view = slack.views.get(args.get("view_id"))
    if external_id := args.get("external_id"):
        view = next((each for each in slack.modals if each.view.get("external_id") == external_id), None)
    if view is None or not view.is_open:
        raise Refused("not_found")
    return _replace(view, args)


def publish_view(slack, args):
    user = slack.workspace.find_user(required(args, "user_id"))
    if user.id in slack.homes:
        return _replace(slack.homes[user.id], args)
    slack.homes[user.id] = View(slack, user, required(args, "view"), blocks.HOME)
    return {"view": slack.homes[user.id].wire()}


def _replace(view, args):
    if args.get("hash") not in (None, view.hash):
        raise Refused("hash_conflict")
    view.show(required(args, "view"))
    return {"view": view.wire()}


def validate(slack, args):
    given = args.keys() & {"blocks", "view", "message"}
    if len(given) != 1:
        raise Refused("invalid_arguments", "must provide exactly one of `blocks`, `view`, or `message`")
    (kind,) = given
    try:
        if kind == "view":
            blocks.check_view(args[kind], blocks.HOME if args[kind].get("type") == "home" else blocks.MODAL)
        else:
            blocks.check_message(args[kind] if kind == "blocks" else json.loads(args[kind])["blocks"])
    except Refused as refusal:
        problem = {"code": "failed_constraint", "message": refusal.args[1] or refusal.args[0]}
        raise Refused(f"invalid_{kind}", errors=[problem]) from None


METHODS = {
    "blocks.validate": validate,
    "views.open": open_view,
    "views.push": push_view,
    "views.update": update_view,
    "views.publish": publish_view,
}
