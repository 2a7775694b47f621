"""Draws figures as SVG."""
from collections.abc import Mapping
from html import escape

WIDTH, LABELS, BARS, ROW = 640, 110, 470, 19


def draw_bars(title: str, groups: Mapping[str, Mapping[str, float]], highlighted: str) -> str:
    """Each group has a scale of its own."""
    shapes, y = [f'<text x="10" y="22" font-size="15" font-weight="bold">{escape(title)}</text>'], 26
    for heading, figures in groups.items():
        y += ROW + 8
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{escape(heading)}</text>')
        for label, figure in sorted(figures.items(), key=lambda item: item[1]):
            y += ROW
            length = round(BARS * figure / max(figures.values()))
            colour = "#1a66c2" if label == highlighted else "#b4bcc6"
            shapes.append(f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>'
                          f'<rect x="{LABELS}" y="{y - 12}" width="{length}" height="15" fill="{colour}"/>'
                          f'<text x="{LABELS + length + 6}" y="{y}">{figure:.2f}</text>')
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 14}" '
                      'font-family="sans-serif" font-size="13" fill="#1f2328">',
                      '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
