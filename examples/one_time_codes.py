"""Codes that work once, and only for a short time, with PyMongo.

    /usr/bin/python3 examples/one_time_codes.py [mongodb://127.0.0.1:27017] [LIFETIME_SECONDS]

No query here mentions the time: Ebb never returns an expired code, and frees its _id at the deadline.
It replaces the collection "examples.codes".
"""
import secrets
import sys
import time
from datetime import datetime, timezone

from pymongo import MongoClient
from pymongo.errors import DuplicateKeyError

LIFETIME_S = int(sys.argv[2]) if len(sys.argv) > 2 else 2

codes = MongoClient(sys.argv[1] if len(sys.argv) > 1 else "mongodb://127.0.0.1:27017").examples.codes
codes.drop()
codes.create_index("issued", expireAfterSeconds=LIFETIME_S)


def issue(user):
    """Returns a new code, or None while the user still has one."""
    code = f"{secrets.randbelow(10**6):06}"
    try:
        codes.insert_one({"_id": user, "code": code, "issued": datetime.now(timezone.utc)})
    except DuplicateKeyError:
        return None
    return code


def redeem(user, code):
    return codes.find_one_and_delete({"_id": user, "code": code}) is not None


first = issue("ada")
print("a second code while the first lives:", issue("ada"))
print("a wrong code:", redeem("ada", "wrong"))
print("the right code:", redeem("ada", first))
print("the same code again:", redeem("ada", first))

late = issue("ada")
time.sleep(LIFETIME_S)
print("a late code:", redeem("ada", late))
print("a new code after that:", redeem("ada", issue("ada")))
