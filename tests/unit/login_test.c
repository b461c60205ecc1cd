/* SCRAM against its standards' examples, and the parts of logging in that no driver on this machine can reach. */
#include "command/access/login.h"

#include "command/core/client.h"
#include "command/dispatch.h"
#include "command/service.h"
#include "doc/number.h"
#include "support/test.h"

/* The exchanges of RFC 5802 and RFC 7677, for "user" with the password "pencil". */
static const struct example {
    enum mechanism mechanism;
    const char *client_nonce, *server_nonce, *salt, *proof, *signature;
} examples[] = {
    {MECHANISM_SHA_1, "fyko+d2lbbFgONRv9qkxdawL", "3rfcNHYJY1ZVvWVs7j", "QSXCR+Q6sek8bf92",
     "v0X8v3Bz2T0CJGbJQyF0X+HI4Ts=", "v=rmF9pqV8S7suAoZWja4dJRkFsKQ="},
    {MECHANISM_SHA_256, "rOprNGfwEbeRWgbNEkqO", "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0", "W22ZaJ0SNY7soEsUEjb6gQ==",
     "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=", "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="},
};

/* Runs an example up to the client's proof. */
static const char *prove_example(const struct example *example, struct scram *client, struct scram *server) {
    struct credential credential = {.mechanism = example->mechanism, .iterations = 4096};
    assert_true(credential_set_salt(&credential, slice_from_text(example->salt), test_arena()));
    credential_derive(&credential, "pencil");
    *client = *server = (struct scram){.arena = test_arena()};
    const char *greeting = scram_greet(client, example->mechanism, "user", example->client_nonce);
    assert_ok(scram_read_greeting(server, slice_from_text(greeting), &err));
    const char *challenge = scram_challenge(server, &credential, example->server_nonce);
    const char *proof = "";
    assert_ok(scram_prove(client, "pencil", slice_from_text(challenge), &proof, &err));
    return proof;
}

TEST(both_sides_say_what_the_standards_say) {
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct scram client;
        struct scram server;
        const char *proof = prove_example(&examples[i], &client, &server);
        const char *signature = "";
        assert_string_equal(strstr(proof, ",p=") + strlen(",p="), examples[i].proof);
        assert_ok(scram_verify(&server, slice_from_text(proof), &signature, &err));
        assert_string_equal(signature, examples[i].signature);
        assert_ok(scram_confirm(&client, slice_from_text(signature), &err));
        assert_error(scram_confirm(&client, slice_from_text(examples[1 - i].signature), &err),
                     ERROR_AUTHENTICATION_FAILED);
    }
}

TEST(a_proof_fails_if_any_byte_is_changed_or_cut_off) {
    struct scram client;
    struct scram server;
    struct slice proof = slice_from_text(prove_example(&examples[1], &client, &server));
    const char *signature = NULL;
    for (size_t i = 0; i < proof.size; i++) {
        char *changed = arena_copy_text(test_arena(), proof);
        changed[i] ^= 1;
        struct scram tries[] = {server, server};
        assert_error(scram_verify(&tries[0], slice_from_text(changed), &signature, &err), ERROR_AUTHENTICATION_FAILED);
        assert_error(scram_verify(&tries[1], slice_of(proof.data, i), &signature, &err), ERROR_AUTHENTICATION_FAILED);
    }
}

static bool greets(const char *greeting) {
    struct error err;
    return scram_read_greeting(&(struct scram){.arena = test_arena()}, slice_from_text(greeting), &err);
}

TEST(a_greeting_is_well_formed_and_short) {
    static const char *const bad[] = {"",
                                      "n",
                                      "n,,",
                                      "n,,n=a",
                                      "n,,n=,r=b",
                                      "n,,n=a=,r=b",
                                      "n,,n=a=2D,r=b",
                                      "n,,m=x,n=a,r=b",
                                      "p=tls-unique,,n=a,r=b",
                                      "n,a=root,n=a,r=b",
                                      "n,,n=\xff,r=b"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(greets(bad[i]));
    }
    assert_true(greets("y,a=a,n=a,r=b,x=extension"));
    int room = SCRAM_MESSAGE_MAX - (int)strlen("n,,n=a,r=");
    assert_true(greets(arena_format(test_arena(), "n,,n=a,r=%0*d", room, 0)));
    assert_false(greets(arena_format(test_arena(), "n,,n=a,r=%0*d", room + 1, 0)));
}

/* The reply, in test_arena(). */
static struct slice run(struct client *client, struct slice command) {
    struct slice body = document_with(test_arena(), command, "$db", value_text("admin"));
    struct slice reply = arena_copy(test_arena(), client_run(client, &(struct client_input){.body = body}));
    client_release_reply(client);
    return reply;
}

static struct slice run_sasl(struct client *client, const char *command, const char *payload) {
    struct value bytes = value_binary(test_arena(), BSON_SUBTYPE_BINARY, slice_from_text(payload));
    return run(client, document_with(test_arena(), json("%s", command), "payload", bytes));
}

static int64_t code_of(struct slice reply) {
    struct value code = document_get(reply, "code");
    return value_is_missing(code) ? 0 : number_to_saturated_int64(code);
}

/* Begins a login as "ada", and gives the proof that would end it. */
static const char *begin_login(struct client *client, const char *password) {
    struct scram scram = {.arena = test_arena()};
    struct slice reply =
        run_sasl(client, "{'saslStart': 1, 'mechanism': 'SCRAM-SHA-256', 'options': {'skipEmptyExchange': true}}",
                 scram_greet(&scram, MECHANISM_SHA_256, "ada", "nonce"));
    const char *proof = "";
    assert_ok(scram_prove(&scram, password, value_binary_bytes(document_get(reply, "payload")), &proof, &err));
    return proof;
}

static int64_t end_login(struct client *client, const char *proof) {
    return code_of(run_sasl(client, "{'saslContinue': 1, 'conversationId': 1}", proof));
}

struct scene {
    const char *path;
    struct service *service;
    struct client *near, *far;
};

static struct scene scene_open(void) {
    struct scene scene = {.path = test_folder_new()};
    struct service_options options = {.engine.path = scene.path, .access.is_enforced = true};
    parameters_set_defaults(&options.parameters);
    assert_ok(service_open(&options, &scene.service, &err));
    scene.near = client_open(scene.service, "near", true);
    scene.far = client_open(scene.service, "far", false);
    return scene;
}

static void scene_close(struct scene scene) {
    client_close(scene.near);
    client_close(scene.far);
    service_close(scene.service);
    test_folder_remove(scene.path);
}

static int64_t create_ada(struct client *client) {
    return code_of(run(client, json("{'createUser': 'ada', 'pwd': 'old', 'roles': ['root']}")));
}

TEST(the_localhost_exception_is_not_for_other_machines) {
    struct scene scene = scene_open();
    assert_int_equal(create_ada(scene.far), ERROR_UNAUTHORIZED);
    assert_int_equal(create_ada(scene.near), 0);
    scene_close(scene);
}

TEST(a_proof_serves_neither_twice_nor_after_the_password_has_changed) {
    struct scene scene = scene_open();
    assert_int_equal(create_ada(scene.near), 0);
    const char *used = begin_login(scene.near, "old");
    assert_int_equal(end_login(scene.near, used), 0);
    begin_login(scene.far, "old");
    assert_int_equal(end_login(scene.far, used), ERROR_AUTHENTICATION_FAILED);

    const char *overtaken = begin_login(scene.far, "old");
    assert_int_equal(code_of(run(scene.near, json("{'updateUser': 'ada', 'pwd': 'new'}"))), 0);
    assert_int_equal(end_login(scene.far, overtaken), ERROR_AUTHENTICATION_FAILED);
    assert_int_equal(end_login(scene.far, begin_login(scene.far, "new")), 0);
    scene_close(scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sides_say_what_the_standards_say),
        cmocka_unit_test(a_proof_fails_if_any_byte_is_changed_or_cut_off),
        cmocka_unit_test(a_greeting_is_well_formed_and_short),
        cmocka_unit_test(the_localhost_exception_is_not_for_other_machines),
        cmocka_unit_test(a_proof_serves_neither_twice_nor_after_the_password_has_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
