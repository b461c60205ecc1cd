"""Shopping carts through PyMongo. libraries.test.js runs this with the server's address."""
import sys
import time
import unittest
from datetime import datetime, timedelta

from bson import Decimal128
from pymongo import DeleteOne, InsertOne, MongoClient, ReturnDocument, UpdateOne, WriteConcern
from pymongo.errors import BulkWriteError

URI = sys.argv.pop(1)


class Carts(unittest.TestCase):
    def setUp(self):
        client = MongoClient(URI, compressors="zlib")
        self.addCleanup(client.close)
        self.carts = client.pymongo[self._testMethodName]

    def change(self, query, update, **options):
        return self.carts.find_one_and_update(query, update, return_document=ReturnDocument.AFTER, **options)

    def test_items_are_added_repriced_and_removed(self):
        items = [{"sku": "tea", "qty": 1, "cents": 400}, {"sku": "jam", "qty": 2, "cents": 250}]
        self.change({"_id": "ada"}, {"$push": {"items": {"$each": items, "$slice": -10}}}, upsert=True)
        self.change({"items.sku": "tea"}, {"$inc": {"items.$.qty": 2}})
        self.change({}, {"$mul": {"items.$[dear].cents": 2}}, array_filters=[{"dear.cents": {"$gt": 300}}])
        self.change({}, {"$pull": {"items": {"sku": "jam"}}})
        cents = {"$sum": {"$map": {"input": "$items", "in": {"$multiply": ["$$this.qty", "$$this.cents"]}}}}
        cart = self.change({}, [{"$set": {"total": {"$multiply": [cents, Decimal128("0.01")]}}}])
        self.assertEqual(cart["items"], [{"sku": "tea", "qty": 3, "cents": 800}])
        self.assertEqual(cart["total"], Decimal128("24.00"))

    def test_an_abandoned_cart_expires_and_a_paid_one_stays(self):
        for user in ("ada", "bob"):
            cart = self.change({"_id": user}, [{"$set": {"touched": "$$NOW"}}], upsert=True)
        self.change({"_id": "ada"}, {"$unset": {"touched": 1}})
        self.carts.create_index("touched", expireAfterSeconds=1)
        while datetime.utcnow() < cart["touched"] + timedelta(seconds=1):
            time.sleep(0.05)
        self.assertEqual(list(self.carts.find()), [{"_id": "ada"}])

    def test_an_unordered_batch_goes_on_past_a_duplicate(self):
        batch = [InsertOne({"_id": 1}), InsertOne({"_id": 1}), InsertOne({"_id": 2}),
                 UpdateOne({"_id": 3}, {"$set": {"n": 1}}, upsert=True), DeleteOne({"_id": 2})]
        with self.assertRaises(BulkWriteError) as caught:
            self.carts.bulk_write(batch, ordered=False)
        [error] = caught.exception.details["writeErrors"]
        self.assertEqual((error["index"], error["code"], error["keyValue"]), (1, 11000, {"_id": 1}))
        self.assertEqual(self.carts.distinct("_id"), [1, 3])

    def test_unacknowledged_writes_arrive_and_are_read_in_batches(self):
        self.carts.with_options(write_concern=WriteConcern(w=0)).insert_many({"_id": n} for n in range(500))
        self.assertEqual([cart["_id"] for cart in self.carts.find().sort("_id").batch_size(64)], list(range(500)))


unittest.main()
