package ironbloom;

import java.util.Collection;
import java.util.Map;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.cache.Cache;
import org.springframework.cache.CacheManager;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** Connects a {@link Guard} to Spring's {@code @Cacheable} and {@code @Transactional}. */
public final class SpringGuard {
    private SpringGuard() {}

    /**
     * Wraps a cache manager, so that a {@code @Cacheable} method is skipped for a key that is certainly absent. The
     * caller then gets null or an empty {@code Optional}, so that must be what the method returns for a missing row.
     * The cache key must be the row's key, with no prefix. Methods that return a future, Mono or Flux are not guarded.
     *
     * @param guards the guard for each cache name. Other caches are unchanged.
     */
    public static CacheManager caches(CacheManager manager, Map<String, Guard> guards) {
        return new Manager(manager, Map.copyOf(guards));
    }

    /**
     * Adds the new or changed keys of the current transaction: now, just before it commits, and again after that.
     *
     * @throws FilterException if the server is away, which rolls the transaction back
     * @throws IllegalStateException if there is no transaction
     */
    public static void adding(Guard guard, Object... keys) {
        if (!TransactionSynchronizationManager.isActualTransactionActive()) {
            throw new IllegalStateException("call this inside @Transactional, or use Guard.adding");
        }
        TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
            @Override
            public void beforeCommit(boolean readOnly) {
                guard.add(keys);
            }

            @Override
            public void afterCompletion(int status) {
                if (status != STATUS_ROLLED_BACK) {
                    guard.addAfterCommit(keys);
                }
            }
        });
        // The transaction may look up its own row. This comes last, so that a caller who catches its failure still
        // cannot commit without an add.
        guard.add(keys);
    }

    private record Manager(CacheManager manager, Map<String, Guard> guards) implements CacheManager, InitializingBean {
        @Override
        public Cache getCache(String name) {
            Cache cache = manager.getCache(name);
            Guard guard = guards.get(name);
            return cache == null || guard == null ? cache : new GuardedCache(cache, guard).proxy();
        }

        @Override
        public Collection<String> getCacheNames() {
            return manager.getCacheNames();
        }

        /** Spring initialises only beans. Without this, the wrapped manager would ignore its caches' settings. */
        @Override
        public void afterPropertiesSet() throws Exception {
            if (manager instanceof InitializingBean bean) {
                bean.afterPropertiesSet();
            }
        }
    }
}
