"""Whether a role's stored verifier is that of a password (RFC 5802), without logging in."""

import base64
import hashlib
import hmac
import re
import stringprep
import unicodedata

_VERIFIER = re.compile(r"SCRAM-SHA-256\$(\d+):([^$]+)\$([^:]+):.+")


def verifies(verifier: str, password: str) -> bool:
    found = _VERIFIER.fullmatch(verifier)
    if not found:
        return False
    iterations, salt, stored = int(found[1]), base64.b64decode(found[2]), base64.b64decode(found[3])
    # PostgreSQL normalises a password, but takes it as it is if it has a prohibited character.
    return any(
        hmac.compare_digest(_stored_key(form, salt, iterations), stored)
        for form in {password, _normalised(password)}
    )


def _stored_key(password: str, salt: bytes, iterations: int) -> bytes:
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations)
    return hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()


def _normalised(password: str) -> str:
    spaced = (" " if stringprep.in_table_c12(char) else char for char in password)
    kept = (char for char in spaced if not stringprep.in_table_b1(char))
    return unicodedata.normalize("NFKC", "".join(kept))
