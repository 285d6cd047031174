"""Train and validation splits that never part a family."""

import polars as pl

from corrigo.filters.settings import SelectSettings
from corrigo.storage.draft import Draft

_MEMBERS = """
SELECT id AS problem_id, question, family_id AS held
FROM problems LEFT JOIN placed ON placed.problem_id = id
WHERE id IN (SELECT problem_id FROM rated)
ORDER BY id
"""
_TIES = """
SELECT subject_id, match_id FROM decisions
WHERE stage = 'screen' AND filter IN ('family', 'conflicting_gold')
"""
# One family of a small corpus could otherwise take most of it out of training.
_SPLITS = """
SELECT problem_id, family_id, if(
    ('0x' || left(md5(json_array('split', $seed, family_id)), 8))::BIGINT < $share * 2 ^ 32
    AND count(*) OVER (PARTITION BY family_id) <= 2 * $share * count(*) OVER (),
    'validation', 'train'
) AS split
FROM members
"""


def split_problems(
    corpus: Draft, rated: pl.DataFrame, placed: pl.DataFrame, settings: SelectSettings
) -> pl.DataFrame:
    """Each problem's `family_id` and `split`. A family keeps the id that it has in `placed`."""
    members = _name_families(
        corpus.frame(_MEMBERS, rated=rated, placed=placed), corpus.frame(_TIES)
    )
    return corpus.frame(_SPLITS, members=members, seed=settings.seed, share=settings.validation)


def _name_families(members: pl.DataFrame, ties: pl.DataFrame) -> pl.DataFrame:
    from corrigo.filters.families import first_linked, links_between, template_links
    from corrigo.filters.minhash import sketch

    members = members.with_row_index("row")
    rows = dict(members.select("problem_id", "row").iter_rows())
    tied = [(rows[one], rows[other]) for one, other in ties.rows() if one in rows and other in rows]
    held = members.drop_nulls("held").select("row", first=pl.col("row").min().over("held"))
    links = [links_between(tied), links_between(held.rows())]
    if held.height < members.height:
        links.append(template_links(sketch(members["question"].to_list())))
    members = members.with_columns(group=first_linked(members.height, *links))
    # Where a newcomer joins two families, the larger gives its id, and so its split, to both.
    size = pl.col("held").count().over("held")
    return members.sort(size, "held", "problem_id", descending=[True, False, False]).select(
        "problem_id", family_id=pl.coalesce("held", "problem_id").first().over("group")
    )
