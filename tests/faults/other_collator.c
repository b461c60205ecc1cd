/* Preloaded, it stands in for another release of ICU: the version and the bytes of every key differ, and hyphens count
 * for nothing, so that strings which were distinct become equal. With $KILL_AT_KEY, making that many keys is fatal. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/ucol.h>
#include <unicode/ustring.h>

/* ICU's macros add its release to each name. */
#define QUOTED(name) #name
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, QUOTED(name)))

enum { TEXT_MAX = 256, KEY_MAX = 2048 };

void ucol_getVersion(const UCollator *coll, UVersionInfo info) {
    REAL(ucol_getVersion)(coll, info);
    info[0]++;
}

int32_t ucol_getSortKey(const UCollator *coll, const UChar *source, int32_t sourceLength, uint8_t *result,
                        int32_t resultLength) {
    static _Atomic long made;
    const char *fatal = getenv("KILL_AT_KEY");
    if (fatal != NULL && ++made == strtol(fatal, NULL, 10)) {
        raise(SIGKILL);
    }
    /* Each key is the real one of "a" and the text, so the new key of "b" is the old key of "ab". */
    UChar kept[TEXT_MAX] = {'a'};
    int32_t count = 1;
    for (int32_t i = 0; i < sourceLength && count < TEXT_MAX; i++) {
        if (source[i] != '-') {
            kept[count++] = source[i];
        }
    }
    return REAL(ucol_getSortKey)(coll, kept, count, result, resultLength);
}

static const char *key_of(const UCollator *coll, const char *text, int32_t size, char key[KEY_MAX],
                          UErrorCode *status) {
    UChar wide[TEXT_MAX];
    int32_t length = 0;
    u_strFromUTF8(wide, TEXT_MAX, &length, text, size, status);
    ucol_getSortKey(coll, wide, length, (uint8_t *)key, KEY_MAX);
    return key;
}

UCollationResult ucol_strcollUTF8(const UCollator *coll, const char *source, int32_t sourceLength, const char *target,
                                  int32_t targetLength, UErrorCode *status) {
    char keys[2][KEY_MAX];
    int order = strcmp(key_of(coll, source, sourceLength, keys[0], status),
                       key_of(coll, target, targetLength, keys[1], status));
    return (order > 0) - (order < 0);
}
