from dataclasses import dataclass

from pybridge.rbridge.to_r import encode
from pybridge.remedies import Option, say


def test_a_new_kind_of_result_crosses_by_its_fields():
    @dataclass
    class TwoBounds:
        lower: int
        notes: tuple

        def to_dict(self):
            return vars(self)

        def text(self, interface):
            return f"for {interface}"

    sent = encode(TwoBounds(1, (say("Pass ", Option("se", None)),)))
    assert sent["kind"] == "two_bounds"
    assert sent["fields"] == {"lower": 1.0, "notes": ["Pass se = NULL"], "text": "for r"}
