"""Logs in with each mechanism through PyMongo, and prints who the server takes it for. It is given the address."""
import sys

from pymongo import MongoClient

for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-1"):
    with MongoClient(sys.argv[1], authMechanism=mechanism) as client:
        client.pymongo.logins.insert_one({"mechanism": mechanism})
        print(client.admin.command("connectionStatus")["authInfo"]["authenticatedUsers"][0]["user"])
