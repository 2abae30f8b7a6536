"""How prescriptions are written: a drug's name, form and strength, and how much is taken."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

# A word that is in none of these lists is part of the name, so that an unknown one is refused.
_FORMS = {
    "ir": "ir|immediate release",
    "cr": "cr|sr|sa|controlled release|sustained release|slow release|retard|depot",
    "er": "er|xr|xl|lp|extended release|prolonged release|modified release",
    "dr": "dr|dual release",
    "hbs": "hbs",
    "odt": "odt|orally disintegrating",
    "dispersible": "dispersible",
    "oral": "oral|po",
    "inhaled": "inhaled|inhalation powder|inhalation|inhaler",
    "gel": "intestinal gel|enteral suspension|intestinal|gel",
    "subcutaneous": "subcutaneous|sc|injection|pen",
    "infusion": "infusion",
    "sublingual": "sublingual film|sublingual|sl",
    "patch": "transdermal patch|transdermal|patch",
    "salt": "salt|dihydrochloride",
    "base": "base",
}
_PHRASES = [(form, re.compile(rf"\b({words})\b")) for form, words in _FORMS.items()]
_COMPANIONS = {"carbidopa", "foscarbidopa", "benserazide"}
_NO_EFFECT = {*_COMPANIONS, "and", "hcl", "hydrochloride", "mesylate"}
_PACKAGING = {"tablet", "tablets", "tab", "tabs", "capsule", "capsules", "cap", "caps"}
_MILLIGRAMS = {"": 1.0, "mg": 1.0, "mcg": 1e-3, "ug": 1e-3, "μg": 1e-3, "g": 1e3}
_AMOUNT = r"([0-9]*[.,]?[0-9]+) ?(mg|mcg|ug|μg|g)?(?!\w)"
_STRENGTH = re.compile(rf"(?<![\w.,]){_AMOUNT}( ?[/+–-] ?{_AMOUNT})*")
_TIMES = {
    1: "qd|od|daily|once|once daily|qhs|hs|qam|qpm|nightly|at bedtime",
    2: "bid|bd|twice|twice daily",
    3: "tid|tds",
    4: "qid|qds",
}


@dataclass(frozen=True)
class Wording:
    name: frozenset[str]
    forms: frozenset[str]
    strength: tuple[float, ...]  # in mg, one for each ingredient; empty if none is given
    companions: frozenset[str]  # what is named beside levodopa


def _milligrams(strength: str) -> tuple[float, ...]:
    amounts = re.findall(_AMOUNT, strength)
    if any(re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", number) for number, _ in amounts):
        raise ValueError("has a comma that may be a decimal mark. Write the strength without it.")
    shared_unit = amounts[-1][1]
    exact = (float(n.replace(",", ".")) * _MILLIGRAMS[u or shared_unit] for n, u in amounts)
    return tuple(round(amount, 9) for amount in exact)


@lru_cache(maxsize=4096)
def read_wording(text: str) -> Wording:
    """Take "Sinemet CR 50/200" apart. A ValueError completes a sentence about the text."""
    text = unicodedata.normalize("NFKC", re.sub("[®™]", " ", text)).casefold()
    text = re.sub(r"(?<=mg) ?/ ?24 ?h(rs?|ours?)?\b", "", text)  # a patch's strength
    text = re.sub(r"\b(l|co)[ -](?=dopa|careldopa|beneldopa)", r"\1", text)
    strengths = {_milligrams(match[0]) for match in _STRENGTH.finditer(text)}
    if len(strengths) > 1:
        raise ValueError("holds more than one amount. Give only the drug and its strength.")
    words = " ".join(re.findall(r"\w+", _STRENGTH.sub(" ", text)))
    forms = set()
    for form, phrase in _PHRASES:
        words, count = phrase.subn("", words)
        if count:
            forms.add(form)
    name = frozenset(words.split()) - _NO_EFFECT - _PACKAGING
    companions, strength = frozenset(words.split()) & _COMPANIONS, next(iter(strengths), ())
    if not name and len(strength) < 2:  # "carbidopa 25/100" is short for the combination
        name = companions
    return Wording(name, frozenset(forms), strength, companions)


def read_count(text: str, is_frequency: bool) -> float | None:
    """A count that is not a plain number: 1/2, 1½, "2 tabs", and as a frequency "3x" or "TID"."""
    text = re.sub(r"(?<=\d)(?=[¼½¾])", " ", text.casefold())
    text = unicodedata.normalize("NFKC", text).replace("⁄", "/")
    if is_frequency:
        for times, words in _TIMES.items():
            if re.fullmatch(words, text.replace(".", "")):
                return times
        match = re.fullmatch(r"(\d{1,2}) ?(x|×|times)( ?(daily|/ ?day|a day|per day))?", text)
        return int(match[1]) if match else None
    text = re.sub(rf" ?({'|'.join(_PACKAGING)}|patch)$", "", text)
    if match := re.fullmatch(r"(?:(\d{1,2}) )?([1-3])/([2-4])", text):
        whole, above, below = (int(digits or 0) for digits in match.groups())
        return whole + above / below if above < below else None
    return float(text.replace(",", ".")) if re.fullmatch(r"\d{1,2}([.,]\d{1,2})?", text) else None
