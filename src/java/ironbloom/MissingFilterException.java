package ironbloom;

/** The filter was never created, or has been deleted or evicted, so "absent" would be a guess. */
public final class MissingFilterException extends RefusedException {
    private static final long serialVersionUID = 1;

    MissingFilterException(String message) {
        super(message);
    }
}
