-- The corrections, each also as its solution would read had the mistake never been made. `sft`,
-- `preferences` and so every export take a path from here.
-- id: The correction
-- problem_id: Its problem
-- attempt_id: The attempt that it corrects
-- family: reflection, intervention or rollback
-- method: The method that made it
-- system: The system message
-- prompt: The user message
-- segments: What follows the prompt, as it is stored
-- path: The same without the wrong step, its tool output and the reflection, or the prefix that a restart drops
-- finished: Whether the turn ends here
-- replaced: The wrong step, if a trusted finding names it
-- restart: Whether it solves the problem again from the start
WITH marked AS (
    SELECT
        *,
        (evidence ->> 'restart') IS NOT NULL AS restart,
        [s.kind FOR s IN segments] AS kinds,
        CASE
            -- A failed call that is still in a trace has its output after it, so it stays.
            WHEN 'tool_output' IN kinds AND 'reflection' NOT IN kinds THEN []
            WHEN restart THEN ['prefix', 'error', 'reflection']
            ELSE ['error', 'reflection']
        END AS left_out,
        -- What a wrong turn's calls returned goes with it.
        range(list_position(kinds, 'error'), list_position(kinds, 'reflection')) AS detour,
        [s FOR s, place IN segments
            IF s.kind NOT IN left_out AND NOT (s.kind = 'tool_output' AND coalesce(place IN detour, false))
        ] AS kept,
        -- A thinking tag that only the text left out holds passes to the first new segment.
        coalesce(array_to_string([
            tag FOR tag IN flatten([
                regexp_extract_all(s.text, '(?:$opening_tag|$closing_tag)\s*') FOR s IN segments IF s.kind IN left_out
            ]) IF NOT list_bool_or([
                regexp_matches(s.text, if(regexp_matches(tag, '$closing_tag'), '$closing_tag', '$opening_tag'))
                FOR s IN kept
            ])
        ], ''), '') AS tags,
        list_position([s.kind NOT IN ('prefix', 'tool_output') FOR s IN kept], true) AS first_new
    FROM corrections
)
SELECT
    id, problem_id, attempt_id, family, method, system, prompt, segments,
    [if(place = first_new, struct_update(s, text := tags || s.text), s) FOR s, place IN kept] AS path,
    finished, replaced, restart
FROM marked
