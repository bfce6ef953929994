package shop;

/** A checked exception, which JAX-WS declares as a fault in the WSDL. */
public class SoldOut extends Exception {
    public SoldOut(String item) {
        super(item + " is sold out");
    }
}
