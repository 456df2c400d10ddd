"""Which headings of a cohort table name the patient, and which identify a person.

A clinic's list keeps the headings of its own records, so the words are those of English, German,
Dutch, French, Spanish, Portuguese and Italian, without their spaces and accents.
"""

import re
from unicodedata import normalize

_JOINING = {"and", "of", "the", "s", "und", "des", "en", "van", "et", "du", "de", "del", "do", "da"}
_JOINING |= {"di", "y", "e"}
_PERSON = "(patient|subject|participant|pat|subj)s?|patienten|paciente|paziente|proband(en)?"
_NUMBER = "(u?id|identifi(er|ant|cador)|no|nr|num|number|nummer|numero|code)+"
_RECORD = f"mrn({_NUMBER})?|(medicalrecord|hospital|nhs|chart){_NUMBER}"
_PATIENT = re.compile(
    f"({_PERSON})({_NUMBER}|name)?|({_NUMBER})(du|del|do)?({_PERSON})|pt({_NUMBER}|name)"
    f"|pid|ipp|nhc|({_PERSON}|pt|hospital)?({_RECORD})"
)
_NAME = (
    "(first|middle|last|sur|full|family|given|fore|maiden|vor|nach|familien|geburts)*names?"
    "|(voor|achter)?naam|(pre|cog|sobre)?nom(e|bre)?(famille|usage|completo)?|apellidos?"
)
_CONTACT = (
    "(home|e?mail)?add?ress?e?|anschrift|direccion|endereco|indirizzo|e?mail"
    f"|((tele)?(ph|f)oo?n[eo]?|tel|mobile)({_NUMBER})?"
)
_IDENTIFYING = re.compile(
    f"({_PERSON}|pt)?(id|({_NAME})+|initial(s|en|es)|dob|{_CONTACT})({_PERSON})?"
    "|.*(birth(date|day)?|geburt(sdatum|stag)?|gebdat(um)?|geboortedatum|naissance|nacimiento"
    f"|nascimento|nascita)|(acc|accession|fall|insurance|socialsecurity)({_NUMBER})"
    "|bsn|dni|cpf|codicefiscale|(post(al)?|zip)code"
)
_ALWAYS_IDENTIFYING = {"mrn", "dob", "ssn", "accession"}  # whatever words stand beside them


def means_patient(heading: str) -> bool:
    """Taken for a note, a patient column under another name would let patients cross folds."""
    return bool(_PATIENT.fullmatch(_letters(heading)))


def identifies(heading: str) -> bool:
    """What stands in brackets, such as a date's format, changes nothing."""
    heading = re.sub(r"[(\[].*", "", heading)
    return (
        means_patient(heading)
        or any(_IDENTIFYING.fullmatch(_letters(part)) for part in (heading, *heading.split("/")))
        or not _ALWAYS_IDENTIFYING.isdisjoint(_words(heading))
    )


def _letters(heading: str) -> str:
    return "".join(word for word in _words(heading) if word not in _JOINING)


def _words(heading: str) -> list[str]:
    spelt = normalize("NFKD", heading.replace("°", "o").replace("#", " no ")).lower()
    return re.findall(r"[^\W_]+", re.sub(r"[\u0300-\u036f]", "", spelt))
