# shellcheck shell=bash
# What the checks inside a fresh root share. See scripts/fresh.sh.

# serve COMMAND: returns once the server listens.
serve() {
    : >/tmp/server.log
    "$@" >>/tmp/server.log &
    server=$!
    until grep -q 'listening on 127.0.0.1:27017' /tmp/server.log; do
        kill -0 "$server" 2>/dev/null || { tail -n 50 /tmp/server.log && exit 1; }
        sleep 1
    done
}

stop_serving() {
    kill "$server"
    wait "$server"
}

# expect_expiry NODE_MODULES
expect_expiry() {
    mkdir -p ~/.mongodb/mongosh
    cp "$1/../tests/e2e/support/mongosh-offline.json" ~/.mongodb/mongosh/config
    PATH=$1/.bin:$PATH mongosh --quiet --eval '
        db.logins.createIndex({ at: 1 }, { expireAfterSeconds: 5 });
        db.logins.insertOne({ _id: "ada", at: new Date() });
        assert(db.logins.findOne() !== null);
        sleep(5000);
        assert(db.logins.findOne() === null);
        print("mongosh saw a document expire");'
}
