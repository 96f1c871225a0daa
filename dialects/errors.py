"""Errors: the user's, and our own."""


class RuleError(ValueError):
    """Operands break an operator's rule. The front end adds the call and the user's line."""


class InternalError(RuntimeError):
    """A bug in Oarlock, and not in the user's program."""


# Paddle starts its messages with these, and some programs look for them.
_KINDS: dict[type[Exception], str] = {
    TypeError: "(InvalidType) ",
    ValueError: "(InvalidArgument) ",
    IndexError: "(OutOfRange) ",
    NotImplementedError: "(Unimplemented) ",
    RuntimeError: "(PreconditionNotMet) ",
    MemoryError: "(ResourceExhausted) ",
}


def user_error(kind: type[Exception], line: str, callee: str, text: str) -> Exception:
    return kind(f"{_KINDS.get(kind, '')}{line}: {callee}: {text}")
