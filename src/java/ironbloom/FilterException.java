package ironbloom;

/** A call to the server failed. The subclass says how. */
public abstract class FilterException extends RuntimeException {
    private static final long serialVersionUID = 1;

    FilterException(String message, Throwable cause) {
        super(message, cause);
    }
}
