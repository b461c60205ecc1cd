"""Prints the events of a document that expires, resuming between them."""

import sys
from datetime import datetime

from pymongo import MongoClient

codes = MongoClient(sys.argv[1]).pymongo.codes
codes.create_index("until", expireAfterSeconds=0)
with codes.watch() as stream:
    codes.insert_one({"until": datetime(2000, 1, 1)})
    first = stream.next()
with codes.watch(resume_after=first["_id"]) as stream:
    for event in first, stream.next():
        print(event["operationType"], event.get("expired"))
