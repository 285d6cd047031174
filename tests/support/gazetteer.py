"""The smallest task kind that works by turn: one search tool over three facts."""

import json

from corrigo.synth.tasks.qa import ShortAnswers

KIND = "tests.support.gazetteer:Gazetteer"
QUESTION, GOLD = "Which river runs through the town where the Lantern Guild meets?", "Osk"
FACTS = {
    "guild": "The Lantern Guild meets in Brenhaven.",
    "brenhaven": "Brenhaven lies on the Osk.",
    "lantern": "Lanterns are made in Tarn, on the Ild.",
}


class Search:
    declaration = {
        "type": "function",
        "function": {
            "name": "search",
            "description": "Look a word up.",
            "parameters": {
                "type": "object",
                "properties": {"query": {"type": "string"}},
                "required": ["query"],
            },
        },
    }

    def fingerprint(self, problem):
        return FACTS

    async def run(self, call, earlier, problem):
        if not (query := call.arguments.get("query")):
            return "TypeError: The argument `query` is missing."
        return next((fact for word, fact in FACTS.items() if word in query.lower()), "No results.")


class Gazetteer(ShortAnswers):
    by_turn = True

    def tools(self):
        return [Search()]


def searching(query, style="native"):
    if style == "tags":
        return f"<search>{query}</search>\n"
    call = json.dumps({"name": "search", "arguments": {"query": query}})
    return f"<tool_call>\n{call}\n</tool_call>"
