package ironbloom;

/** A call to the server failed. The subclass says how. */
@SuppressWarnings("serial")
public abstract class FilterException extends RuntimeException {
    FilterException(String message, Throwable cause) {
        super(message, cause);
    }
}
