"""python-liquid's environment, with the dialect's own tags wherever one holds an expression."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from liquid import Environment
from liquid.ast import BlockNode, Node
from liquid.builtin.expressions import Identifier
from liquid.builtin.tags.capture_tag import CaptureNode
from liquid.builtin.tags.liquid_tag import LiquidTag
from liquid.exceptions import BlockNestingError, LiquidError
from liquid.parser import get_parser
from liquid.stream import TokenStream
from liquid.tag import Tag
from liquid.token import TOKEN_EXPRESSION, TOKEN_ILLEGAL, TOKEN_OUTPUT, TOKEN_TAG, Token

from engine.templates.errors import TemplateError, line_of, suggest
from engine.templates.expressions import Comparison, Not, Term
from engine.templates.filters import FILTERS
from engine.templates.grammar import Parser
from engine.templates.limits import MAX_LOCAL_BYTES, MAX_NESTING
from engine.templates.nodes import Assign, Branch, Choice, Cycle, Loop, Output

_BLOCKS = ("if", "unless", "case", "for", "tablerow", "capture", "comment", "raw")
_PARTS = ("else", "elsif", "when", *(f"end{name}" for name in _BLOCKS))
_REMEDIES = {
    "set": 'Write "assign" instead.',
    **dict.fromkeys(("elif", "elseif"), 'Write "elsif" instead.'),
    **dict.fromkeys(("include", "render", "layout", "block"), "A template cannot load another."),
    **dict.fromkeys(_PARTS, "It does not belong to the block that is open here."),
    "raw": 'Close it with "{% endraw %}".',
}


@contextmanager
def _markup(stream: TokenStream) -> Iterator[Parser]:
    """Parse the text of the current tag, leaving the stream on the tag's last token."""
    token = stream.current
    text = ""
    if stream.peek.kind == TOKEN_EXPRESSION:
        next(stream)
        text = stream.current.value
    try:
        parser = Parser(text, FILTERS)
        yield parser
        parser.end()
    except TemplateError as error:
        error.line = line_of(token)
        raise


def _block(stream: TokenStream, opener: Token, *parts: str) -> BlockNode:
    """Parse from after the current tag up to one of `parts` or the opener's end tag."""
    next(stream)
    block = get_parser(ENVIRONMENT).parse_block(stream, (*parts, f"end{opener.value}"))
    if stream.current.kind != TOKEN_TAG:
        message = f'"{opener.value}" is never closed. Add "{{% end{opener.value} %}}".'
        raise TemplateError(message, line_of(opener))
    return block


def _otherwise(stream: TokenStream, opener: Token) -> BlockNode | None:
    if not stream.current.is_tag("else"):
        return None
    if stream.peek.kind == TOKEN_EXPRESSION:
        message = '"else" takes no condition. Write "elsif" instead.'
        raise TemplateError(message, line_of(stream.current))
    return _block(stream, opener)


def _output(stream: TokenStream, token: Token) -> Node:
    with _markup(stream) as parser:
        return Output(token, parser.expression())


def _assign(stream: TokenStream, token: Token) -> Node:
    with _markup(stream) as parser:
        name = parser.name()
        parser.expect("=")
        return Assign(token, name, parser.expression())


def _capture(stream: TokenStream, token: Token) -> Node:
    with _markup(stream) as parser:
        name = Identifier(parser.name(), token=token)
    return CaptureNode(token, name, _block(stream, token))


def _liquid(stream: TokenStream, token: Token) -> Node:
    # Given no lines, python-liquid's tag would swallow the rest of the template.
    if stream.peek.kind != TOKEN_EXPRESSION:
        return BlockNode(token, [])
    return LiquidTag(ENVIRONMENT).parse(stream)


def _cycle(stream: TokenStream, token: Token) -> Node:
    with _markup(stream) as parser:
        terms = [parser.operand()]
        group = None
        if parser.take(":"):
            group, terms = terms[0], [parser.operand()]
        while parser.take(","):
            terms.append(parser.operand())
    return Cycle(token, repr((group, terms)), terms)


def _if(stream: TokenStream, token: Token) -> Node:
    branches: list[Branch] = []
    while not branches or stream.current.is_tag("elsif"):
        tag = stream.current
        with _markup(stream) as parser:
            test = parser.expression()
        tests = [Not(test) if tag.value == "unless" else test]
        branches.append(Branch(tag, tests, _block(stream, token, "elsif", "else")))
    return Choice(token, branches, _otherwise(stream, token), every=False)


def _case(stream: TokenStream, token: Token) -> Node:
    with _markup(stream) as parser:
        subject = parser.expression()
    _block(stream, token, "when", "else")  # What precedes the first `when` is never shown.
    branches = []
    while stream.current.is_tag("when"):
        tests: list[Term] = []
        with _markup(stream) as parser:
            while not tests or parser.take(",", "or"):
                tests.append(Comparison(subject, parser.operand(), "=="))
        branches.append(Branch(token, tests, _block(stream, token, "when", "else")))
    return Choice(token, branches, _otherwise(stream, token), every=True)


def _loop(stream: TokenStream, token: Token) -> Node:
    options: dict[str, Term] = {}
    resumes = reverse = False
    with _markup(stream) as parser:
        name = parser.name()
        parser.expect("in")
        source = parser.operand()
        while word := parser.take(",", "reversed", "limit", "offset", "cols"):
            if word == "reversed":
                reverse = True
            elif word != ",":
                parser.expect(":")
                if word == "offset" and parser.take("continue"):
                    resumes = True
                else:
                    options[word] = parser.operand()
        if parser.take("|"):
            raise TemplateError('A loop takes no filter. "assign" the filtered list first.')
        key = f"{name} in {source}"
    block = _block(stream, token, "else")
    otherwise = _otherwise(stream, token)
    return Loop(token, name, source, key, options, resumes, reverse, block, otherwise)


def _unknown(stream: TokenStream, token: Token) -> Node:
    known = [*_PARSERS, *_STOCK, *_PARTS]
    remedy = _REMEDIES.get(token.value) or suggest(
        token.value, known, 'To show it as text, put it in "{% raw %}...{% endraw %}".'
    )
    raise TemplateError(f'Unexpected tag "{token.value}". {remedy}', line_of(token))


_PARSERS: dict[str, Callable[[TokenStream, Token], Node]] = {
    "echo": _output,
    "assign": _assign,
    "capture": _capture,
    "liquid": _liquid,
    "cycle": _cycle,
    "if": _if,
    "unless": _if,
    "case": _case,
    "for": _loop,
    "tablerow": _loop,
}
_STOCK = ("#", "break", "comment", "continue", "decrement", "increment")


class _DialectTag(Tag):
    def parse(self, stream: TokenStream) -> Node:
        token = stream.current
        if token.kind == TOKEN_OUTPUT:
            return _output(stream, token)
        return _PARSERS.get(token.value, _unknown)(stream, token)


class _Dialect(Environment):
    suppress_blank_control_flow_blocks = False
    block_nesting_limit = MAX_NESTING
    context_depth_limit = MAX_NESTING + 10  # Loops stack on top of the scope's own layers.
    local_namespace_limit = MAX_LOCAL_BYTES

    def __init__(self) -> None:
        super().__init__()
        kept = {name: self.tags[name] for name in ("content", *_STOCK)}
        self.tags = {**kept, **dict.fromkeys((TOKEN_OUTPUT, TOKEN_ILLEGAL), _DialectTag(self))}


ENVIRONMENT = _Dialect()


@lru_cache(maxsize=512)
def parse(source: str) -> list[Node]:
    try:
        return get_parser(ENVIRONMENT).parse(TokenStream(ENVIRONMENT.tokenizer()(source)))
    except BlockNestingError as error:
        message = f"Blocks are nested more than {MAX_NESTING} deep. Flatten them."
        raise TemplateError(message, line_of(error.token)) from error
    except LiquidError as error:
        raise TemplateError(_explain(error), line_of(error.token)) from error


def _explain(error: LiquidError) -> str:
    for opener, closer in (("{{", "}}"), ("{%", "%}")):
        if error.token and error.token.value.lstrip().startswith(opener):
            return (
                f'"{opener}" opens nothing that is complete. Close it with "{closer}", '
                'or show it as text in "{% raw %}...{% endraw %}".'
            )
    return f"The template does not parse: {error.message}."


@lru_cache(maxsize=512)
def parse_condition(condition: str) -> Term:
    return Parser(condition, FILTERS).condition()
