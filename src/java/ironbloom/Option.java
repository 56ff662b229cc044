package ironbloom;

import java.time.Duration;
import java.util.List;

/** An option for a new {@link RedisFilter}. */
public final class Option {
    final List<Object> words;

    private Option(Object... words) {
        this.words = List.of(words);
    }

    /**
     * Makes the whole filter expire this long after its last {@code put}, rounded up to seconds. Such a filter reads
     * as empty before its first {@code put} and after it has expired, and the next {@code put} creates it.
     */
    public static Option ttl(Duration ttl) {
        return new Option("EX", seconds(ttl), "RENEW");
    }

    /**
     * Makes the server treat equal spellings as one item. The form is {@code domains}, {@code ips}, {@code hex}, or
     * {@code keys} for database keys, which ignores case and accents. The default, {@code lines}, compares bytes.
     */
    public static Option form(String form) {
        return new Option("FORM", form);
    }

    /** Changes the hash. Give a secret seed if an attacker can choose the items. */
    public static Option seed(String seed) {
        return new Option("SEED", Items.utf8(seed));
    }

    /** For a window filter: makes every {@code put} restart that item's window. */
    public static Option refresh() {
        return new Option("REFRESH");
    }

    /** Rounds up, so that nothing is forgotten early. */
    static long seconds(Duration duration) {
        return duration.toSeconds() + Integer.signum(duration.getNano());
    }
}
