# `phoenix serve` without its gRPC port, which listens on every interface and has no setting against that.
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main


async def stay_closed(_server):
    pass


GrpcServer.__aenter__ = stay_closed

if __name__ == "__main__":
    main()
