"""The colours of every picture."""

FILLS = {"treatment": "#BFE0F5", "outcome": "#FBDDA6", "given": "#C9E9D9", "selected": "#D9D9D9", "": "#FFFFFF"}
EDGE_COLORS = {"->": "#444444", "--": "#0072B2", "<->": "#8E5BA6", "o->": "#0072B2", "o-o": "#0072B2"}
WITNESS_COLOR = "#D55E00"
ESTIMATE_COLOR = "#0072B2"
