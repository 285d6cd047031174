"""The signs in an attempt's calculations: which are on a right route, and how the rest leave it."""

from corrigo.synth.tasks.maths.locate.clues import Clues, Departure, Difference, compare, operators
from corrigo.synth.tasks.maths.locate.expansion import Sum, expand, holds_all
from corrigo.synth.tasks.maths.routes import Ways, overlap, topic
from corrigo.synth.tasks.maths.working import Calculation, Working

_MAX_REPAIRS = 4
_MAX_REPAIR_VALUES = 12
_UNIT_FACTORS = (100, 60, 1000, 12)
_SAME_TOPIC = 0.4
# Smaller results match a right one by chance too often to vouch for what they came from.
_TELLING_SIZE = 10


def add_calculation_clues(
    clues: list[Clues], working: Working, route: Ways, answer: float | None
) -> None:
    last = working.concluding(answer)
    if last is None:
        return
    feeding = working.feeding(last)
    vindicated = _vindicated(working, route, last)
    possible = (c for c in working.calculations if c.equation.value >= 0 or route.has_negatives)
    reached = {calculation.result for calculation in possible}
    right = {c for c in working.calculations if _has_right_result(c, working, route)}
    expansions = _expansions(working, route, right)
    whole = route.expansions.get(route.gold or 0, ())
    if whole and holds_all(expansions[last], whole, 1):
        # Every term of the gold is there, so the steps that supply them are on another route.
        for calculation, terms in expansions.items():
            if calculation is not last and any(holds_all(whole, terms, s) for s in (1, -1)):
                vindicated |= working.feeding(calculation)
    repairs = 0
    departed: list[Calculation] = []
    for calculation in working.calculations:
        step, expansion = clues[calculation.step], expansions[calculation]
        same = _is_same_calculation(calculation, route)
        on_route = same or calculation in right
        if same:
            step.signs.add("same_calculation")
        elif calculation in vindicated:
            step.signs.add("vindicated")
        elif on_route:
            step.signs.add("same_result" if route.has_part(expansion) else "coincidence")
        elif calculation is not last and _is_conversion(calculation, working, route):
            step.signs.add("conversion")
        else:
            departure = Departure(calculation, valid_part=route.has_part(expansion))
            step.departures.append(departure)
            _note_sources(clues, calculation, departed)
            departed.append(calculation)
            compare(departure, route, reached)
            if calculation not in feeding:
                step.signs.add("dead_end")
            elif calculation is not last and repairs < _MAX_REPAIRS:
                repairs += 1
                departure.repair = _repair(calculation, working, route, last)
            step.signs.update(_how_departed(departure, working, route, reached))
        if calculation not in departed and calculation.result not in route.expansions:
            step.signs.add("unlisted_result")
        if calculation is last and calculation.gives(answer):
            step.signs.add("stops_short" if on_route else "gives_answer")
        if route.gold in calculation.sources and calculation in feeding and not on_route:
            step.signs.add("goes_past_gold")


def _note_sources(
    clues: list[Clues], calculation: Calculation, departed: list[Calculation]
) -> None:
    """A right result that the first departure misuses was often misnamed where it was made."""
    for source in calculation.sources.values():
        if source in departed:
            clues[calculation.step].signs.add("builds_on_departure")
        elif not departed:
            clues[source.step].signs.add("misused")


def _expansions(working: Working, route: Ways, right: set[Calculation]) -> dict[Calculation, Sum]:
    """A right result stands, in later calculations, for what it is on the right route."""
    known = {result: s for result, s in route.expansions.items() if result not in working.givens}
    expansions = {}
    for calculation in working.calculations:
        own = expansions[calculation] = expand(calculation.equation.tree, known.get)
        adopted = route.expansions.get(calculation.result) if calculation in right else None
        known[calculation.result] = adopted or own
    return expansions


def _is_same_calculation(calculation: Calculation, route: Ways) -> bool:
    value, operands = calculation.true_result, sorted(calculation.operands)
    return any(
        right.result == value
        and sorted(right.operands) == operands
        and right.equation.value == calculation.equation.value
        for right in route.calculations
    )


def _has_right_result(calculation: Calculation, working: Working, route: Ways) -> bool:
    result = calculation.result
    if calculation.equation.stated_value < 0 and not route.has_negatives:
        return False
    if result in route.expansions or calculation.true_result in route.expansions:
        return True
    # A result that merely equals a given number is more likely chance than progress.
    forms = (result, round(result * 100, 6)) if result < 1 else (result,)
    return result not in working.givens and any(form in route.quantities for form in forms)


def _is_conversion(calculation: Calculation, working: Working, route: Ways) -> bool:
    """Whether it only puts a right quantity in another form: 90 / 60 hours, 1 - 0.25, 900 cents."""
    operands, result = calculation.operands, calculation.result
    forms = (round(form, 6) for factor in (100, 60) for form in (result * factor, result / factor))
    if any(form in route.expansions for form in forms):
        return True
    if len(operands) != 2:
        return False
    if result in operands:
        return True
    if operators(calculation)[-1] in ("+", "-"):
        return (operands[0] == 1 and operands[1] < 1) or calculation.equation.stated.endswith("%")
    sound = operands[0] in working.givens or operands[0] in route.quantities
    return sound and operands[1] in _UNIT_FACTORS and operands[1] not in working.givens


def _vindicated(working: Working, route: Ways, last: Calculation) -> set[Calculation]:
    """Those on which a later right result rests, or would but for a slip."""
    slipped = next((c for c in working.calculations if not c.equation.holds), None)
    if slipped and working.reaches(route.gold, slipped, slipped.true_result, last):
        return working.feeding(last) - {slipped}
    found: set[Calculation] = set()
    for calculation in reversed(working.calculations):
        value = calculation.true_result
        if calculation in found or (value > _TELLING_SIZE and value in route.expansions):
            found.update(calculation.sources.values())
    return found


def _how_departed(
    departure: Departure, working: Working, route: Ways, reached: set[float]
) -> set[str]:
    calculation = departure.calculation
    signs = {"other_route" if departure.valid_part else "astray"}
    if departure.difference is Difference.OPERATOR:
        signs.add("other_operator")
    if departure.skipped:
        signs.add("skips_step")
        if not working.operands.issuperset(departure.skipped.operands):
            signs.add("leaves_out_quantity")
    if departure.repair is not None:
        signs.add("repairable")
    about = topic(working.steps[calculation.step])
    unreached = (line for right, line in route.lines.items() if right.result not in reached)
    if any(overlap(about, topic(line)) >= _SAME_TOPIC for line in unreached):
        signs.add("same_topic")
    if any(source.result in route.expansions for source in calculation.sources.values()):
        signs.add("leaves_route")
    return signs


def _repair(
    calculation: Calculation, working: Working, route: Ways, last: Calculation
) -> float | None:
    for result in list(route.expansions)[:_MAX_REPAIR_VALUES]:
        if result != route.gold and working.reaches(route.gold, calculation, result, last):
            return result
    return None
