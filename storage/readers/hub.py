"""Datasets on the Hugging Face Hub, streamed through `datasets`."""

import re
from collections.abc import Iterator

from corrigo.storage.errors import UserError
from corrigo.storage.readers.rows import Row
from corrigo.storage.readers.splits import Wanted

_ADDRESS = re.compile(
    r"hf://(?:datasets/)?(?P<name>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w.-]+))?"
    r"(?::(?P<config>[^/:@]+)|/(?P<files>.+)|/)?"
)


def parse_address(location: str) -> re.Match[str]:
    if address := _ADDRESS.fullmatch(location):
        return address
    raise UserError(
        f"{location} is not a dataset's address. Write `hf://owner/name`, to which you may add "
        "`@revision`, and then `:config` or `/path/to/files`."
    )


def read_hub(location: str, wanted: Wanted) -> Iterator[Row]:
    import datasets

    address = parse_address(location)
    try:
        splits = datasets.load_dataset(
            address["name"],
            address["config"],
            revision=address["revision"],
            data_files=address["files"],
            streaming=True,
        )
        for number, fields in enumerate(splits[wanted.among(list(splits), location)], 1):
            yield Row(number, fields)
    except UserError:
        raise
    except Exception as error:  # `datasets`, the Hub's client and HTTP share no base class.
        advice = (
            f"Name a config as in `hf://{address['name']}:CONFIG`."
            if "config" in str(error).lower()
            else "Check the name and the network, and set HF_TOKEN if the dataset is private."
        )
        cause = " ".join(str(error).split()).rstrip(".")
        raise UserError(f"{location} could not be loaded: {cause}. {advice}") from error
