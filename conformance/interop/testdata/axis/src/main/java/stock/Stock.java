package stock;

/** An rpc/encoded service, with what Axis writes in its own way: beans by reference, arrays, overloads and a declared fault. */
public class Stock {
    public Line[] reserve(String item, int quantity) throws SoldOut {
        if (quantity > 100) {
            throw new SoldOut(item);
        }
        Line line = new Line();
        line.setItem(item);
        line.setQuantity(quantity);
        return new Line[] {line, line};
    }

    public String count(String item) {
        return "all of " + item;
    }

    public String count(String item, int shelf) {
        return item + " on shelf " + shelf;
    }
}
