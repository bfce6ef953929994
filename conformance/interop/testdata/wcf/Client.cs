using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Runtime.Serialization;
using System.ServiceModel;
using System.ServiceModel.Channels;
using System.ServiceModel.Security;
using System.Threading;
using System.Xml.Schema;
using System.Xml.Serialization;

[ServiceContract(Namespace = "urn:wsrgate:receiver:1")]
public interface IReceiver
{
    [OperationContract(IsOneWay = true, Action = "urn:wsrgate:receiver:1:post")]
    void submit(string order);
}

[DataContract(Namespace = "urn:wsrgate:queues:1")]
public class QueueFault
{
    [DataMember] public int status;
}

[ServiceContract(Name = "Queues", Namespace = "urn:wsrgate:queues:1")]
public interface IQueues
{
    [OperationContract(ReplyAction = "urn:wsrgate:queues:1:Queues:browseResponse"), FaultContract(typeof(QueueFault))]
    void browse(string queue);
}

[XmlRoot(Namespace = "urn:shop"), XmlType(Namespace = "urn:shop")]
public class SoldOut
{
    [XmlElement(Form = XmlSchemaForm.Unqualified)] public string item;
}

[MessageContract(WrapperName = "place", WrapperNamespace = "urn:shop")]
public class Place
{
    [MessageBodyMember(Namespace = "", Order = 0)] public string item;
    [MessageBodyMember(Namespace = "", Order = 1)] public int quantity;
}

[MessageContract(WrapperName = "placeResponse", WrapperNamespace = "urn:shop")]
public class Placed
{
    [MessageBodyMember(Name = "return", Namespace = "")] public string text;
}

[MessageContract(WrapperName = "echo", WrapperNamespace = "urn:shop")]
public class Echo
{
    [MessageBodyMember(Namespace = "")] public byte[] data;
}

[MessageContract(WrapperName = "echoResponse", WrapperNamespace = "urn:shop")]
public class Echoed
{
    [MessageBodyMember(Name = "return", Namespace = "")] public byte[] data;
}

// The actions are those that follow from the service's WSDL.
[ServiceContract(Namespace = "urn:shop"), XmlSerializerFormat(SupportFaults = true)]
public interface IOrders
{
    [OperationContract(Action = "urn:shop:place", ReplyAction = "urn:shop:Orders:placeResponse")]
    [FaultContract(typeof(SoldOut), Action = "urn:shop:Orders:place:Fault:SoldOut")]
    Placed place(Place request);
}

// XmlSerializer cannot have two elements named "return" in one contract.
[ServiceContract(Namespace = "urn:shop")]
public interface IEcho
{
    [OperationContract(Action = "", ReplyAction = "urn:shop:Orders:echoResponse")]
    Echoed echo(Echo request);
}

/// <summary>
/// Runs WCF channels for a test. Each line of input is a tag, a channel's name, a command and its arguments, parted by
/// tabs. Commands run side by side, and each prints its tag and its outcome.
/// </summary>
public static class Client
{
    static readonly ConcurrentDictionary<string, object> channels = new();

    public static void Serve()
    {
        var input = new StreamReader(Console.OpenStandardInput());
        var output = TextWriter.Synchronized(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });
        ThreadPool.SetMinThreads(64, 64); // WCF's blocking calls wait for work in the pool
        output.WriteLine("ready");
        while (input.ReadLine() is string line)
        {
            var words = line.Split('\t');
            new Thread(() => output.WriteLine(words[0] + " " + Outcome(words[1], words[2], words[3..]).ReplaceLineEndings(" "))).Start();
        }
    }

    static string Outcome(string name, string command, string[] args)
    {
        try
        {
            return Run(name, command, args);
        }
        catch (FaultException<SoldOut> e)
        {
            return "sold out: " + e.Detail.item;
        }
        catch (FaultException<QueueFault> e)
        {
            return "queue fault " + e.Detail.status;
        }
        catch (SecurityAccessDeniedException) // what WCF makes of the fault FailedAuthentication
        {
            return "access denied";
        }
        catch (Exception e)
        {
            // WCF wraps a fault of the security layer.
            return (e as FaultException ?? e.InnerException as FaultException) is FaultException fault ? "fault: " + fault.Message : e.ToString();
        }
    }

    static string Run(string name, string command, string[] args)
    {
        switch (command)
        {
            case "open":
                channels[name] = args[0] switch
                {
                    "receiver" => Open<IReceiver>(args[1], args[2], args[3]),
                    "queues" => Open<IQueues>(args[1], args[2], args[3]),
                    "orders" => Open<IOrders>(args[1], args[2], args[3]),
                    "echo" => Open<IEcho>(args[1], args[2], args[3]),
                    _ => throw new ArgumentException(args[0]),
                };
                return "ok";
            case "close":
                ((IClientChannel)channels[name]).Close();
                return "ok";
            case "submit":
                ((IReceiver)channels[name]).submit(args[0]);
                return "ok";
            case "browse":
                ((IQueues)channels[name]).browse(args[0]);
                return "ok";
            case "place":
                return ((IOrders)channels[name]).place(new Place { item = args[0], quantity = int.Parse(args[1]) }).text;
            case "echo":
                var data = new byte[int.Parse(args[0])];
                new Random(1).NextBytes(data);
                return ((IEcho)channels[name]).echo(new Echo { data = data }).data.SequenceEqual(data) ? "ok" : "other bytes came back";
        }
        throw new ArgumentException(command);
    }

    static T Open<T>(string binding, string address, string password)
    {
        var factory = new ChannelFactory<T>(BindingNamed(binding), new EndpointAddress(address));
        factory.Credentials.UserName.UserName = "shop";
        factory.Credentials.UserName.Password = password;
        var channel = factory.CreateChannel();
        ((IClientChannel)channel).Open();
        return channel;
    }

    static Binding BindingNamed(string name) => name switch
    {
        "BasicHttp" => new BasicHttpBinding(),
        "BasicHttp-MTOM" => new BasicHttpBinding { MessageEncoding = WSMessageEncoding.Mtom },
        "BasicHttp-password" => new BasicHttpBinding(BasicHttpSecurityMode.TransportWithMessageCredential),
        "WSHttp" => new WSHttpBinding(SecurityMode.None),
        "WSHttp-MTOM" => new WSHttpBinding(SecurityMode.None) { MessageEncoding = WSMessageEncoding.Mtom },
        "WSHttp-password" => WithPassword(secureConversation: false),
        "WSHttp-conversation" => WithPassword(secureConversation: true),
        "reliable-2005" => new WSHttpBinding(SecurityMode.None, reliableSessionEnabled: true),
        "reliable-1.1" => new CustomBinding(
            new ReliableSessionBindingElement { ReliableMessagingVersion = ReliableMessagingVersion.WSReliableMessaging11 },
            new TextMessageEncodingBindingElement(), new HttpTransportBindingElement()),
        _ => throw new ArgumentException(name),
    };

    static Binding WithPassword(bool secureConversation)
    {
        var binding = new WSHttpBinding(SecurityMode.TransportWithMessageCredential);
        binding.Security.Message.ClientCredentialType = MessageCredentialType.UserName;
        binding.Security.Message.EstablishSecurityContext = secureConversation;
        return binding;
    }
}
