package ironbloom;

import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.springframework.cache.Cache;
import org.springframework.cache.support.SimpleValueWrapper;

/** A cache that seems to hold null for every key that is certainly absent. It stores nothing for those. */
record GuardedCache(Cache cache, Guard guard) implements Cache {
    private static final ValueWrapper NO_ROW = new SimpleValueWrapper(null);

    @Override
    public ValueWrapper get(Object key) {
        ValueWrapper cached = cache.get(key);
        return cached == null && guard.ask(key) == Guard.Verdict.ABSENT && !guard.takeCheck() ? NO_ROW : cached;
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T> T get(Object key, Callable<T> loader) {
        ValueWrapper known = get(key);
        return known != null ? (T) known.get() : cache.get(key, () -> checked(key, loader.call()));
    }

    @Override
    public void put(Object key, Object row) {
        cache.put(key, checked(key, row));
    }

    /** This is where the result of a check arrives. Asking again is simpler than remembering which lookups were checks. */
    private <T> T checked(Object key, T row) {
        if (row != null && guard.ask(key) == Guard.Verdict.ABSENT) {
            guard.reportMissed(key);
        }
        return row;
    }

    @Override
    public String getName() {
        return cache.getName();
    }

    @Override
    public Object getNativeCache() {
        return cache.getNativeCache();
    }

    @Override
    public <T> T get(Object key, Class<T> type) {
        return cache.get(key, type);
    }

    @Override
    public CompletableFuture<?> retrieve(Object key) {
        return cache.retrieve(key);
    }

    @Override
    public <T> CompletableFuture<T> retrieve(Object key, Supplier<CompletableFuture<T>> loader) {
        return cache.retrieve(key, loader);
    }

    @Override
    public ValueWrapper putIfAbsent(Object key, Object row) {
        return cache.putIfAbsent(key, row);
    }

    @Override
    public void evict(Object key) {
        cache.evict(key);
    }

    @Override
    public boolean evictIfPresent(Object key) {
        return cache.evictIfPresent(key);
    }

    @Override
    public void clear() {
        cache.clear();
    }

    @Override
    public boolean invalidate() {
        return cache.invalidate();
    }
}
