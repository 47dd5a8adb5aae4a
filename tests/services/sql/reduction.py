"""SQL text that carries simpler forms of its own parts, so that a failing query can be cut down."""

OPEN, OR, CLOSE = "\x01", "\x02", "\x03"


def reducible(text, *simpler):
    """Stands for `text`. Any of the others could take its place."""
    return OPEN + OR.join([text, *simpler]) + CLOSE


def optional(text):
    return reducible(text, "")


def parts(marked):
    """Yields each outermost part as (start, end, forms)."""
    depth = 0
    for at, letter in enumerate(marked):
        if letter == OPEN:
            depth += 1
            if depth == 1:
                cuts = [at]
        elif letter == OR and depth == 1:
            cuts.append(at)
        elif letter == CLOSE:
            depth -= 1
            if depth == 0:
                yield cuts[0], at + 1, [marked[a + 1 : b] for a, b in zip(cuts, [*cuts[1:], at], strict=True)]


def plain(marked):
    pieces, done = [], 0
    for start, end, forms in parts(marked):
        pieces += [marked[done:start], plain(forms[0])]
        done = end
    return "".join([*pieces, marked[done:]])


def reduce(marked, still_fails, most_tries=200):
    """Simplifies the largest parts first. Equal parts change together, as those of SELECT and GROUP BY must."""
    tried = {plain(marked)}
    while len(tried) <= most_tries and (found := list(parts(marked))):
        start, end, (text, *simpler) = max(found, key=lambda part: part[1] - part[0])
        part = marked[start:end]
        for form in simpler:
            sql = plain(marked.replace(part, form))
            if sql not in tried:
                tried.add(sql)
                if still_fails(sql):
                    text = form
                    break
        marked = marked.replace(part, text)
    return plain(marked)
