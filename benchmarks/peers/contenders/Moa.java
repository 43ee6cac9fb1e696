import com.yahoo.labs.samoa.instances.Attribute;
import com.yahoo.labs.samoa.instances.DenseInstance;
import com.yahoo.labs.samoa.instances.Instance;
import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import moa.clusterers.AbstractClusterer;
import moa.clusterers.clustream.Clustream;
import moa.clusterers.clustree.ClusTree;

/**
 * Times a MOA clusterer in a warmed JVM. Arguments: FILE.npy DIMENSIONS NAME TUPLES SIZE HORIZON.
 * SIZE is ClusTree's greatest height, or CluStream's number of micro-clusters.
 */
public class Moa {
    public static void main(String[] arguments) throws Exception {
        Instance[] tuples = read(
            Path.of(arguments[0]), Integer.parseInt(arguments[1]), Integer.parseInt(arguments[3]));
        int size = Integer.parseInt(arguments[4]), horizon = Integer.parseInt(arguments[5]);
        learn(arguments[2], size, horizon, tuples, tuples.length / 4);
        long start = System.nanoTime();
        AbstractClusterer model = learn(arguments[2], size, horizon, tuples, tuples.length);
        double seconds = (System.nanoTime() - start) / 1e9;
        System.out.println("{\"seconds\": " + seconds + ", \"records\": " + tuples.length
            + ", \"clusters\": " + model.getMicroClusteringResult().size() + "}");
    }

    static AbstractClusterer learn(String name, int size, int horizon, Instance[] tuples, int count) {
        AbstractClusterer model;
        if (name.equals("ClusTree")) {
            ClusTree tree = new ClusTree();
            tree.maxHeightOption.setValue(size);
            tree.horizonOption.setValue(horizon);
            model = tree;
        } else {
            Clustream stream = new Clustream();
            stream.maxNumKernelsOption.setValue(size);
            stream.timeWindowOption.setValue(horizon);
            model = stream;
        }
        model.prepareForUse();
        for (int row = 0; row < count; row++) {
            model.trainOnInstanceImpl(tuples[row]);
        }
        return model;
    }

    static Instance[] read(Path path, int dimensions, int count) throws Exception {
        ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(path)).order(ByteOrder.LITTLE_ENDIAN);
        int headerLength = 10 + bytes.getShort(8);
        var values = bytes.position(headerLength).asDoubleBuffer();
        var columns = IntStream.range(0, dimensions).mapToObj(n -> new Attribute("x" + n)).toList();
        var header = new InstancesHeader(new Instances("tuples", columns, 0));
        Instance[] tuples = new Instance[count];
        for (int row = 0; row < count; row++) {
            double[] point = new double[dimensions];
            values.get(point);
            values.get(); // MOA has no use for the probability.
            tuples[row] = new DenseInstance(1, point);
            tuples[row].setDataset(header);
        }
        return tuples;
    }
}
