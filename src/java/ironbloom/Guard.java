package ironbloom;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/**
 * Keeps lookups of absent keys away from a database. Guards with the same name share one filter, in any process or
 * language, and one of them at a time fills it from a scan of the keys.
 *
 * <p>Until that scan has ended, and whenever the server may have lost an add, every lookup goes to the database. So do
 * lookups while the server is down: the first waits at most 250 ms, and the next ones do not wait.
 *
 * <p>A key is a {@code String}, a {@code byte[]}, an integer, a {@code UUID}, a {@code BigDecimal} or a
 * {@code LocalDate}. A lookup of anything else goes to the database. Threads may share a guard.
 */
public final class Guard implements AutoCloseable {
    /** Only {@code ABSENT} lets you skip the database. {@code UNGUARDED} means that the guard cannot tell now. */
    public enum Verdict {
        ABSENT,
        MAYBE,
        UNGUARDED
    }

    /** Looks up a row in the database. */
    public interface Finder<K, V, E extends Exception> {
        Optional<V> find(K key) throws E;
    }

    /** Commits a row. */
    public interface Commit<E extends Exception> {
        void run() throws E;
    }

    final GuardFilter filter;
    private final ScheduledExecutorService refills = Executors.newSingleThreadScheduledExecutor(TimeLimit::daemon);
    private final double nanosBetweenChecks;
    private final AtomicLong lastCheck = new AtomicLong(System.nanoTime() - Long.MAX_VALUE / 2);

    private Guard(Builder settings) {
        filter = new GuardFilter(settings.server, settings.name, settings.error, settings.capacity, settings.form);
        nanosBetweenChecks = 1e9 / settings.checks;
        var schedule = List.of("EVERY", Option.seconds(settings.every), "GRACE", Option.seconds(settings.grace));
        var keys = settings.keys;
        refills.scheduleWithFixedDelay(() -> Refill.runIfDue(filter, schedule, keys), 0, 1, TimeUnit.SECONDS);
    }

    /** Returns a builder for the guard of this name. Its Redis key is <code>{name}:filter</code>. */
    public static Builder builder(Server server, String name) {
        return new Builder(server, name);
    }

    /**
     * Returns what {@code finder} finds, or nothing without calling it if the key is certainly absent.
     *
     * <p>One absent key a second goes to the database anyway, as a {@link Builder#checks check}. If it has a row, some
     * writer has not added its keys. The row is returned, and all lookups go to the database until the next scan ends.
     */
    public <K, V, E extends Exception> Optional<V> get(K key, Finder<? super K, V, E> finder) throws E {
        boolean isAbsent = ask(key) == Verdict.ABSENT;
        if (isAbsent && !takeCheck()) {
            return Optional.empty();
        }
        Optional<V> row = finder.find(key);
        if (isAbsent && row.isPresent()) {
            filter.reportMissed(key);
        }
        return row;
    }

    /** Says whether the database is worth asking. It never throws. Unlike {@link #get}, it makes no checks. */
    public Verdict ask(Object key) {
        return filter.ask(key);
    }

    /**
     * Adds the key, runs {@code commit}, and adds the key again in case the server lost it meanwhile. Use it for every
     * new or changed key. In a Spring transaction, call {@link SpringGuard#adding} instead.
     *
     * @throws FilterException if the first add fails. Then {@code commit} has not run, and you must roll back.
     */
    public <E extends Exception> void adding(Object key, Commit<E> commit) throws E {
        add(key);
        try {
            commit.run();
        } finally {
            addAfterCommit(key);
        }
    }

    /**
     * Adds the keys of rows that you are about to commit, and skips nulls. {@link #adding} is safer if Redis crashes.
     *
     * @throws FilterException if the server refuses, or does not answer within 2 seconds. Do not commit the rows then,
     *     since other processes may still trust the filter.
     */
    public void add(Object... keys) {
        Items.batches(filter.items(Arrays.stream(keys)).toList()).forEach(filter::add);
    }

    /** Makes all lookups go to the database until a new scan has ended. Call it after a bulk import. */
    public void refill() {
        try {
            filter.send("IBF.TRUST", "NO");
        } catch (MissingFilterException missing) {
            // A missing filter is not trusted either.
        }
    }

    /** Stops this guard's scans. The filter stays, for the other processes. */
    @Override
    public void close() {
        filter.isClosed = true;
        // No interrupt: some drivers close their database on one, or end the stream as if it were complete.
        refills.shutdown();
    }

    /** The rows are committed, so an exception would only mislead. */
    void addAfterCommit(Object... keys) {
        try {
            add(keys);
        } catch (RuntimeException failure) {
            filter.warn("the add after a commit failed", failure);
        }
    }

    /** Whether this lookup of an absent key should go to the database as a check. */
    boolean takeCheck() {
        long now = System.nanoTime();
        long last = lastCheck.get();
        return now - last >= nanosBetweenChecks && lastCheck.compareAndSet(last, now);
    }

    /** A guard's settings. {@link #keys} and {@link #capacity} are required. */
    public static final class Builder {
        private final Server server;
        private final String name;
        private Callable<? extends Stream<?>> keys;
        private long capacity;
        private double error = 0.01;
        private String form = "keys";
        private Duration every = Duration.ofHours(1);
        private Duration grace = Duration.ofSeconds(15);
        private double checks = 1;

        private Builder(Server server, String name) {
            this.server = Objects.requireNonNull(server);
            this.name = name;
        }

        /**
         * Sets the function that streams all the keys. The guard calls it on a thread of its own, skips nulls, and
         * closes the stream. It must read a fresh snapshot of the primary database.
         */
        public Builder keys(Callable<? extends Stream<?>> keys) {
            this.keys = keys;
            return this;
        }

        /** Sets the number of keys that you expect. The filter grows if there are more. */
        public Builder capacity(long capacity) {
            this.capacity = capacity;
            return this;
        }

        /** Sets the share of absent keys that may reach the database. The default is 0.01. */
        public Builder error(double error) {
            this.error = error;
            return this;
        }

        /** The default form, {@code keys}, ignores case and accents. {@code lines} compares strings exactly. */
        public Builder form(String form) {
            this.form = form;
            return this;
        }

        /** Sets the time between routine scans. The default is an hour. */
        public Builder every(Duration every) {
            this.every = every;
            return this;
        }

        /** Sets the wait before a scan that is not routine, 15 s by default. Keep it above your slowest commit. */
        public Builder grace(Duration grace) {
            this.grace = grace;
            return this;
        }

        /** Sets how many absent lookups a second go to the database as checks. The default is 1. */
        public Builder checks(double perSecond) {
            this.checks = perSecond;
            return this;
        }

        /** Starts the guard. It does not wait for the server, which may be down. */
        public Guard build() {
            if (name.isEmpty() || name.contains("}")) {
                throw new IllegalArgumentException("a guard's name must not be empty or have a '}'");
            }
            if (keys == null || capacity < 1) {
                throw new IllegalArgumentException("a guard needs keys, and a capacity above 0");
            }
            if (!(error > 0 && error < 1 && checks >= 0) || every.toSeconds() < 1 || grace.isNegative()) {
                throw new IllegalArgumentException("it needs 0 < error < 1, checks >= 0, every >= 1 s and grace >= 0");
            }
            if (!form.matches("(?i)keys|lines|domains|ips|hex")) {
                throw new IllegalArgumentException("the form is keys, lines, domains, ips or hex, not " + form);
            }
            return new Guard(this);
        }
    }
}
