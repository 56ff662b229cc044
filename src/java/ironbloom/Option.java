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
     * Makes the filter expire this long after its last {@code put}, in whole seconds. Such a filter has no key until
     * the first {@code put}, and is empty while it has none.
     */
    public static Option ttl(Duration ttl) {
        return new Option("EX", seconds(ttl), "RENEW");
    }

    /** Says what the items are: {@code lines} (the default), {@code keys}, {@code domains}, {@code ips} or {@code hex}. */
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

    boolean isTtl() {
        return words.get(0).equals("EX");
    }

    /** Rounds up, so that nothing is forgotten early. */
    static long seconds(Duration duration) {
        return duration.toSeconds() + Integer.signum(duration.getNano());
    }
}
