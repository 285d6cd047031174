"""Time `check` as versions pile up, beside a corpus that holds only the newest of them."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import arguments, print_table, timed
from benchmarks.synthetic_corpus import write_attempts
from corrigo.pipelines.recipe.files import load_recipe
from corrigo.pipelines.run import run_build
from corrigo.storage.history import versions
from corrigo.storage.history.integrity import find_faults
from corrigo.storage.stores.store import Store, open_store


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--versions", type=int, default=100)
    parser.add_argument("--attempts", type=int, default=200, help="how many each version adds")
    options = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as root:
        store, alone = open_store(Path(root, "corpus")), open_store(Path(root, "alone"))
        for number in range(1, options.versions + 1):
            source = Path(root, f"{number}.jsonl")
            write_attempts(source, options.attempts, number * options.attempts)
            manifest = run_build(load_recipe({"attempts": str(source)}), str(store)).manifest
            if number not in (options.versions // 10, options.versions):
                continue
            alone.delete("")
            for path in (versions.manifest_path(number), *(s.path for s in manifest.shards())):
                alone.write(path, store.read(path))
            every, newest = _seconds(store), _seconds(alone)
            results.append(
                {
                    "versions": number,
                    "shards": len(store.list("data")),
                    "seconds": every,
                    "the newest version alone": newest,
                    "ratio": every / newest,
                }
            )
    print_table(results)


def _seconds(store: Store) -> float:
    return min(timed(partial(find_faults, store))[1] for _ in range(3))


if __name__ == "__main__":
    main()
