"""Words for what the first case tested, and for what it could not."""

from collections.abc import Iterator

from pdesmith.verification.hooks import Hooks
from pdesmith.verification.manufacturing import LEAST_SHARE, Design, has_interfaces
from pdesmith.verification.study import Study

_HOOKS = {"initial": "the start", "boundary": "boundary values", "source": "a source"}


def tested(study: Study, hooks: Hooks) -> str:
    trial = study.trial
    given = {name[0] for name in trial.inputs.functions if name not in hooks.built_in}
    given -= set() if trial.has_source else {"source"}
    given -= {"initial"} if study.problem.steady else set()
    what = ", ".join(text for kind, text in _HOOKS.items() if kind in given)
    answer = "a manufactured solution" if trial.has_source else "a solution by solve"
    return f"{answer}, through {what}" if what else answer


def untested(study: Study, hooks: Hooks, chosen: Design) -> Iterator[str]:
    names = sorted(name for name in hooks.built_in if name[0] != "definitions")
    if paths := ["case." + name[0] + "".join(f'["{part}"]' for part in name[1:]) for name in names]:
        yield f"other values of {', '.join(paths)}: the solver does not use {'them' if paths[1:] else 'it'}"
    if has_interfaces(study.problem):
        yield "a coefficient jumps inside a flux, so case.source is zero and is not tested"
    for field in study.problem.fields:
        if field not in study.last.output.own:
            yield f"{field} is not returned, so it is not checked"
    for share, term in chosen.weakest.values():
        if share < LEAST_SHARE / 2:
            yield (
                f"{term} is only {share:.1e} of its equation at these scales, so an error of less than "
                f"{min(0.01 * LEAST_SHARE / share, 1):.0%} in it could pass"
            )
