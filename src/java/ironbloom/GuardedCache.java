package ironbloom;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.concurrent.Callable;
import org.springframework.cache.Cache;
import org.springframework.cache.Cache.ValueWrapper;
import org.springframework.cache.support.SimpleValueWrapper;
import org.springframework.util.ReflectionUtils;

/** Makes a cache seem to hold null for every key that is certainly absent. It stores nothing for those. */
record GuardedCache(Cache cache, Guard guard) implements InvocationHandler {
    private static final ValueWrapper NO_ROW = new SimpleValueWrapper(null);

    Cache proxy() {
        return (Cache) Proxy.newProxyInstance(Cache.class.getClassLoader(), new Class<?>[] {Cache.class}, this);
    }

    /** Changes the three calls that {@code @Cacheable} makes, and passes on the others. */
    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) {
        if (method.getName().equals("get") && arguments.length == 1) {
            return get(arguments[0]);
        }
        if (method.getName().equals("get") && arguments[1] instanceof Callable<?> loader) {
            ValueWrapper known = get(arguments[0]);
            return known != null ? known.get() : cache.get(arguments[0], () -> checked(arguments[0], loader.call()));
        }
        if (method.getName().equals("put")) {
            checked(arguments[0], arguments[1]);
        }
        return ReflectionUtils.invokeMethod(method, cache, arguments);
    }

    private ValueWrapper get(Object key) {
        ValueWrapper cached = cache.get(key);
        return cached == null && guard.ask(key) == Guard.Verdict.ABSENT && !guard.takeCheck() ? NO_ROW : cached;
    }

    /** Reports a row that the guard calls absent. Spring does not say whether a check loaded it, so this asks again. */
    private Object checked(Object key, Object row) {
        if (row != null && guard.ask(key) == Guard.Verdict.ABSENT) {
            guard.filter.reportMissed(key);
        }
        return row;
    }
}
