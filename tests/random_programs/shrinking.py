"""Makes a failing program as small as it can be while it still fails."""

from random_programs.script import Feed, uses


def shrunk(script, fails):
    while smaller := next(filter(fails, _simpler(script)), None):
        script = smaller
    return script


def _simpler(script):
    def having(name, value):
        return script._replace(values=script.values | {name: value}).pruned()

    steps = {name: x for name, x in script.values.items() if isinstance(x, str)}
    for name in steps:
        if script.fetched != (name,):
            yield script._replace(fetched=(name,)).pruned()
    for name in script.fetched if len(script.fetched) > 2 else ():
        yield script._replace(fetched=tuple(x for x in script.fetched if x != name)).pruned()
    variables = script.built().variables
    for name in reversed(steps):
        shape, dtype = tuple(variables[name].shape), variables[name].dtype.label
        if name not in script.fetched and -1 not in shape:
            yield having(name, Feed(0, shape, dtype, "plain"))
        yield from (having(name, x) for x in uses(steps[name]) if x != steps[name])
    for name, x in script.values.items():
        if isinstance(x, Feed) and x.open_axes:
            yield having(name, x._replace(open_axes=()))
