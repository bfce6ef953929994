package shop;

/** A checked exception, which JAX-WS declares as a fault in the WSDL. */
public class SoldOut extends Exception {
    private final String item;

    public SoldOut(String item) {
        super(item + " is sold out");
        this.item = item;
    }

    public String getItem() {
        return item;
    }
}
