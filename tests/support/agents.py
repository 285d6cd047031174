"""Pieces of agents' conversations, as OpenAI's chat API writes them."""

import json

LOOKUP = {
    "type": "function",
    "function": {
        "name": "lookup",
        "description": "Look a town up.",
        "parameters": {"type": "object", "properties": {"town": {"type": "string"}}},
    },
}


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(name, *arguments):
    """One call for each set of arguments. Their ids are c0, c1 and so on."""
    functions = ({"name": name, "arguments": json.dumps(one)} for one in arguments)
    made = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return {"role": "assistant", "content": None, "tool_calls": made}


def tool(text, call="c0"):
    return {"role": "tool", "tool_call_id": call, "content": text}
