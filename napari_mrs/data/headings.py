"""Which headings of a cohort table name the patient, and which identify a person.

A clinic's list keeps the headings of its own records, so the words are those of English, German,
Dutch, French, Spanish, Portuguese and Italian, without their spaces and accents.
"""

import re
from unicodedata import normalize

_JOINING = {"and", "of", "the", "s", "und", "des", "en", "van", "et", "du", "de", "del", "do", "da"}
_JOINING |= {"di", "y", "e"}
_PERSON = "(patient|subject|participant|pat|subj)s?|patienten|paciente|paziente|proband(en)?"
_NUMBER = "id|no|nr|num|number|nummer|numero|code"
_PATIENT = re.compile(
    f"({_PERSON})({_NUMBER}|name)?|({_NUMBER})(du|del|do)?({_PERSON})|pt({_NUMBER}|name)"
    f"|pid|mrn|ipp|nhc|(medicalrecord|mrn|hospital|nhs|chart)({_NUMBER})"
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
    f"|nascimento|nascita)|(accession|fall|insurance|socialsecurity)({_NUMBER})|accession"
    "|ssn|bsn|dni|cpf|codicefiscale|(post(al)?|zip)code"
)


def means_patient(heading: str) -> bool:
    """Taken for a note, a patient column under another name would let patients cross folds."""
    return bool(_PATIENT.fullmatch(_letters(heading)))


def identifies(heading: str) -> bool:
    """What stands in brackets, such as a date's format, changes nothing."""
    letters = _letters(re.sub(r"[(\[].*", "", heading))
    return bool(_PATIENT.fullmatch(letters) or _IDENTIFYING.fullmatch(letters))


def _letters(heading: str) -> str:
    plain = re.sub(r"[\u0300-\u036f]", "", normalize("NFKD", heading.replace("°", "o")).lower())
    return "".join(word for word in re.findall(r"[^\W_]+", plain) if word not in _JOINING)
